"""Each side of a comparison runs in a process of its own, and the peer in an environment of its own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PEER_FOLDER = Path.home() / ".cache" / "pgn-tf" / "opennmt-py"
PEER_PACKAGES = ["torch==2.13.0", "OpenNMT-py==2.3.0"]  # in this order, or the second picks another torch
PEER_ENVIRONMENT = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # it reads only the checkpoint that it has just written


def peer_python(folder: Path) -> Path:
    python, installed = folder.resolve() / "bin" / "python", folder / "installed"
    if not installed.exists():
        print(f"Installing the peer in {folder}.", file=sys.stderr)
        venv.create(folder, with_pip=True)
        for package in PEER_PACKAGES:
            subprocess.run([python, "-m", "pip", "install", "--quiet", package], check=True)
        installed.touch()
    return python


def measure(python: Path | str, script: str, *arguments: object) -> Any:
    """Runs one of the scripts here, and returns the JSON that it prints last."""
    command = [str(part) for part in (python, HERE / script, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | PEER_ENVIRONMENT)
    if done.returncode or "Traceback" in done.stderr:  # the peer prints a failed step's error and goes on
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])
