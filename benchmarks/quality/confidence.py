"""Whether a model's confidence ranks its summaries, and whether it is the ROUGE-1 that they get.

usage: python -m benchmarks.quality.confidence MODEL DATA, where a list of targets holds alternatives
"""

import sys

import numpy as np

import pgn_tf
from pgn_tf.evaluation.rouge_scores import score_each
from pgn_tf.training.split import with_alternatives

if __name__ == "__main__":
    sources, targets = zip(*with_alternatives(pgn_tf.read_pairs(sys.argv[2], target_list="alternatives")), strict=True)
    results = pgn_tf.load(sys.argv[1]).decode(sources, detail="n_best")
    confidence = np.array([result.confidence for result in results])
    rouge1 = score_each([result.summary for result in results], list(targets))[:, 0]
    surest_first = np.argsort(-confidence)
    surer_half = surest_first[: len(results) // 2]
    print(f"ROUGE-1 is {rouge1.mean():.2f}, and {rouge1[surer_half].mean():.2f} for the surer half.")
    for number, fifth in enumerate(np.array_split(surest_first, 5), 1):
        print(f"Fifth {number}: confidence {confidence[fifth].mean():.3f}, ROUGE-1 {rouge1[fifth].mean() / 100:.3f}")
