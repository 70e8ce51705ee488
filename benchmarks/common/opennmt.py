"""What both comparisons tell OpenNMT-py. It is imported in the peer's environment."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks.common import workloads

SWITCHES = ["share_vocab", "share_embeddings", "bridge", "copy_attn", "reuse_copy_attn", "coverage_attn"]
MODEL: dict[str, Any] = {
    **dict.fromkeys(SWITCHES, True),
    "encoder_type": "brnn",
    "rnn_type": "LSTM",
    "layers": 1,
    "word_vec_size": workloads.EMBEDDING,
    "global_attention": "mlp",
    "max_grad_norm": workloads.CLIP_NORM,
    "save_model": "model",
    **({"gpu_ranks": [0]} if torch.cuda.is_available() else {}),
}


def run(main: Callable[[], None], options: dict[str, Any]) -> None:
    """Calls one of the peer's own entry points."""
    Path("options.yaml").write_text(json.dumps(options))
    sys.argv[1:] = ["-config", "options.yaml"]
    main()


def write_lines(name: str, lines: list[str]) -> str:
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name
