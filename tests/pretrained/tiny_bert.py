"""A tiny BERT with random weights, saved as Hugging Face would, and its equations in NumPy."""

import json
import math
import string

import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, LAYERS, POSITIONS = 8, 2, 3, 40
PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "hire", "##ing", "cafe", "很", "快", "，", ".", "-"),
    *string.ascii_lowercase,
    *(f"##{letter}" for letter in string.ascii_lowercase),
]
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(PIECES),
    "hidden_size": WIDTH,
    "intermediate_size": 12,
    "num_attention_heads": HEADS,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": POSITIONS,
}
TOKENIZER = {
    "normalizer": {"lowercase": True},
    "model": {"continuing_subword_prefix": "##", "vocab": {piece: index for index, piece in enumerate(PIECES)}},
}


def random_weights():
    tables = {"word": len(PIECES), "position": POSITIONS, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, WIDTH) for name, rows in tables.items()}
    parts = {
        **{f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")},
        "attention.output.dense": (WIDTH, WIDTH),
        "attention.output.LayerNorm": (WIDTH,),
        "intermediate.dense": (12, WIDTH),
        "output.dense": (WIDTH, 12),
        "output.LayerNorm": (WIDTH,),
    }
    layers = {f"encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in parts.items()}
    for name, shape in (layers | {"embeddings.LayerNorm": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    return {name: random.normal(0, 0.7, shape).astype(np.float32) for name, shape in shapes.items()}


def save(folder, weights=None):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    save_file(weights or random_weights(), folder / "model.safetensors")
    return folder


def states_by_layer(pieces):
    weights = random_weights()

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = [PIECES.index(piece) for piece in ["[CLS]", *pieces, "[SEP]"]]
    rows = {"word": ids, "position": range(len(ids)), "token_type": 0}
    states = [norm("embeddings", sum(weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items()))]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        x, heads = states[-1], []
        split = (np.hsplit(dense(f"{layer}.attention.self.{name}", x), HEADS) for name in ("query", "key", "value"))
        for query, key, value in zip(*split, strict=True):
            scores = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS))
            heads.append(scores / scores.sum(1, keepdims=True) @ value)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", np.hstack(heads)))
        wide = dense(f"{layer}.intermediate.dense", x)
        gelu = wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        states.append(norm(f"{layer}.output", x + dense(f"{layer}.output.dense", gelu)))
    return [each[1:-1] for each in states]
