"""Records what this release stores, for every later one to open. An archive is never made again once it is released.

usage: python -m tests.storage.record
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import pgn_tf
from pgn_tf.synthetic import synthetic_pairs
from tests.pretrained import tiny_bert

SIZES = {"embedding_size": 12, "encoder_size": 12, "decoder_size": 16, "attention_size": 8}
RANKING = {"rank_passages": True, "max_source_length": 48}
TEXTS = [source for source, _ in synthetic_pairs(4, seed=1)] + ["GPT-4o在Lisbon很快。GPT-4o在Porto也很快, said Kazumi."]
TEXTS += [" ".join(source for source, _ in synthetic_pairs(12, seed=2))]

with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    folder, pairs = Path(scratch), synthetic_pairs(600)
    settings = {"coverage": True, "learning_rate": 0.02, "pretrained": tiny_bert.save(Path("bert")), **SIZES, **RANKING}
    pgn_tf.train(pairs, folder / "run", steps=400, tensorboard=False, **settings)
    shutil.rmtree("bert")
    model = pgn_tf.load(folder / "run")
    model.save(folder / "model.keras")
    model.export(folder / "export" / "1")
    results = [
        {"text": r.source, "summary": r.summary, "score": r.score, "confidence": r.confidence}
        for r in model.decode(TEXTS)
    ]
    (folder / "recorded.json").write_text(json.dumps({"pairs": pairs, "results": results}))
    print(shutil.make_archive(str(Path(__file__).with_name(pgn_tf.__version__)), "xztar", folder, owner="root"))
