import ast
from pathlib import Path

import pgn_tf

ORDER = [
    "errors files config results runtime registration synthetic",
    "signatures summarizer",
    "text layers",
    "search",
    "data losses",
    "network",
    "decoding fitting optimizers",
    "model",
    "evaluation pictures serving",
    "run_folder loading",
    "training",
    "cli __main__ __init__",
]
RANK = {part: rank for rank, parts in enumerate(ORDER) for part in parts.split()}


def imports():
    root = Path(pgn_tf.__file__).parent
    for file in root.rglob("*.py"):
        part = file.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pgn_tf"):
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                yield from ((part, name if name in RANK else "__init__") for name in names)


def test_imports_run_one_way():
    assert {(part, other) for part, other in imports() if RANK[other] > RANK[part]} == {("model", "serving")}


def test_every_public_name_loads():
    assert all(getattr(pgn_tf, name).__name__.endswith(name) for name in pgn_tf.__all__)
