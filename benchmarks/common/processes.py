"""Each side of a comparison runs in a process of its own, and the peer in an environment of its own."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEER_FOLDER = Path.home() / ".cache" / "pgn-tf" / "peers"
# These are installed one at a time, or OpenNMT-py would pick another torch.
PEER_PACKAGES = ["torch==2.13.0", "OpenNMT-py==2.3.0", "transformers==5.27.1", "ctranslate2==4.9.6"]
PEER_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # it reads only the checkpoint that it has just written


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer", type=Path, default=PEER_FOLDER, help="the folder for the peer's environment")
    parser.add_argument(
        "--peer-python", default="python3.11", help="what to install the peer with: its tokenizer needs an older Python"
    )


def peer_python(arguments: argparse.Namespace) -> Path:
    """The interpreter of the peer's environment, which is installed on first use."""
    folder = arguments.peer
    python, installed = folder.resolve() / "bin" / "python", folder / "installed"
    if not installed.exists() or installed.read_text().split() != PEER_PACKAGES:
        if not shutil.which(arguments.peer_python):
            sys.exit(f"The peer needs {arguments.peer_python}. Install it, or name another with --peer-python.")
        print(f"Installing the peer in {folder}.", file=sys.stderr)
        subprocess.run([arguments.peer_python, "-m", "venv", folder], check=True)
        for package in PEER_PACKAGES:
            subprocess.run([python, "-m", "pip", "install", "--quiet", package], check=True)
        installed.write_text(" ".join(PEER_PACKAGES))
    return python


def measure(python: Path | str, module: str, *arguments: object) -> Any:
    """Runs one of the benchmarks' modules, and returns the JSON that it prints last."""
    command = [str(part) for part in (python, "-m", module, *arguments)]
    environment = os.environ | PEER_ENVIRONMENT | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode or "Traceback" in done.stderr:  # the peer prints a failed step's error and goes on
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])
