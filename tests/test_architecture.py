import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pgn_tf

ROOT = Path(pgn_tf.__file__).parent
# Each part may import those before it, as docs/architecture.md lists them.
ORDER = [
    *("errors", "config", "runtime", "synthetic", "storage", "data", "interface", "text", "layers"),
    *("pretrained", "data.chunks", "data.batching", "evaluation"),
    *("see2017.preset", "planning", "modeling", "decoding", "modeling.stored_config", "modeling.pointer_generator"),
    *("pictures", "serving", "loading", "see2017", "training", "cli", "__main__"),
]
EXPORT = ("modeling.pointer_generator", "serving.export")  # `model.export` imports it when it is called.


def name_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(file): file.read_text(encoding="utf-8") for file in ROOT.rglob("*.py")}


def imported_by(code):
    """The package's modules that `code` imports, in any form of the statement and at any depth."""
    for node in ast.walk(ast.parse(code)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Relative imports would go unchecked."
            names = [f"{node.module}.{name}" for name in names]
        for name in (name.removeprefix("pgn_tf.") for name in names if name.startswith("pgn_tf.")):
            yield from [module for module in (name, name.rpartition(".")[0]) if module in MODULES][:1]


IMPORTS = {(name, other) for name, code in MODULES.items() if name != "__init__" for other in imported_by(code)}


def rank(module):
    return ORDER.index(module if module in ORDER else module.partition(".")[0])


def test_every_form_of_import_is_seen():
    code = "import pgn_tf.errors\ndef f():\n from pgn_tf.text import units\nfrom pgn_tf.config import Settings"
    assert set(imported_by(code)) == {"errors", "text.units", "config"}


def test_imports_run_one_way():
    assert {(name, other) for name, other in IMPORTS if rank(other) > rank(name)} == {EXPORT}


def test_no_modules_import_each_other_in_a_circle():
    sorter = graphlib.TopologicalSorter()
    for name, other in IMPORTS - {EXPORT}:
        sorter.add(name, other)
    assert len(list(sorter.static_order())) > 50  # which raises if there is a cycle


def test_the_search_sees_neither_the_model_nor_the_text():
    used = {other for name, other in IMPORTS if name.startswith("decoding.search")}
    assert {other for other in used if not other.startswith("decoding.search")} == {"text.vocabulary"}


def test_only_settings_and_errors_lie_loose():
    assert {file.stem for file in ROOT.glob("*.py")} == {"__init__", "__main__", "config", "errors"}


def test_private_names_of_keras_and_tensorflow_are_in_one_place():
    private = re.compile(r"tensorflow\.python|keras\.src|\b(?:tf|keras)\.[\w.]*\b_[a-z]")
    assert [name for name, code in MODULES.items() if private.search(code)] == ["runtime.private_names"]


def test_every_public_name_loads():
    assert all(getattr(pgn_tf, name).__name__.endswith(name) for name in pgn_tf.__all__)


@pytest.mark.slow
def test_another_keras_backend_gets_a_message():
    code = "import os; os.environ['KERAS_BACKEND'] = 'jax'; import pgn_tf; pgn_tf.PointerGenerator"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "InputError: pgn_tf needs Keras on TensorFlow" in done.stderr.splitlines()[-1]
