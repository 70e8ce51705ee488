"""How time and memory grow with a text's length, in Python and over gRPC, for a model that has a ranker.

usage: python -m benchmarks.speed.long_texts MODEL DATA
"""

import resource
import sys
import tempfile
from functools import partial

import pgn_tf
from benchmarks.common.timing import print_row, seconds

LENGTHS = (4000, 40_000)  # tokens

if __name__ == "__main__":
    model = pgn_tf.load(sys.argv[1])
    whole = " ".join(source for source, _ in pgn_tf.read_pairs(sys.argv[2])[:30])
    ends = model.reader.tokenizer([whole], max(LENGTHS)).ends.values.numpy()
    texts = {f"{length:,} tokens": whole[: ends[length - 1]] for length in LENGTHS}
    texts["50 MB"] = whole * (50_000_000 // len(whole) + 1)
    with tempfile.TemporaryDirectory() as base:
        model.export(f"{base}/1")
        with pgn_tf.LocalServer(base) as server, pgn_tf.Client(server.address, server.name) as client:
            print_row("text", "seconds in Python", "over gRPC", "peak MB so far")
            for name, text in texts.items():
                spent = [seconds(partial(each.decode, [text], detail="n_best"), 3) for each in (model, client)]
                print_row(name, *spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
