"""What the search's quick stop saves, and what it changes.

usage: python -m benchmarks.quality.stopping MODEL DATA
"""

import sys
from functools import partial
from pathlib import Path

import pgn_tf
from benchmarks.common.timing import print_row, seconds
from pgn_tf.evaluation import rouge
from pgn_tf.loading import load_keras_model

if __name__ == "__main__":
    model = load_keras_model(Path(sys.argv[1]))
    sources, references = zip(*list(pgn_tf.read_pairs(sys.argv[2]))[:1000], strict=True)
    exact: list[str] = []
    print_row("exact_search", "ROUGE", "summaries changed", "seconds")
    for is_exact in (True, False):
        model.config = model.config.replace(exact_search=is_exact)
        summaries = model.summarize(sources)
        exact = exact or summaries
        scores = " / ".join(f"{score:.2f}" for score in rouge(summaries, references).values())
        changed = sum(ours != other for ours, other in zip(summaries, exact, strict=True))
        print_row(is_exact, scores, changed, seconds(partial(model.summarize, sources), 2))
