"""How well names are found without capitals. A cased corpus is lower-cased, and its own capitals are the answers.

usage: python -m benchmarks.quality.names TRAIN
"""

import sys

import pgn_tf
from pgn_tf.planning.plan import Plan, make_plan


def generated_names(plan: Plan) -> dict[str, bool]:
    """For each word that the generator has, whether it is taken for a name."""
    entries = plan.vocabulary.entries[: plan.config.generator_size]
    return {entry.word: entry.is_name for entry in entries if entry.word.isalpha()}


if __name__ == "__main__":
    pairs = list(pgn_tf.read_pairs(sys.argv[1]))
    cased = generated_names(make_plan(pairs, {}))
    lower = generated_names(make_plan([(source.lower(), target.lower()) for source, target in pairs], {}))
    for label, is_name in {"names": True, "other words": False}.items():
        taken = [lower.get(word, False) for word in cased if cased[word] == is_name]
        print(f"Without capitals, {sum(taken):,} of {len(taken):,} {label} are taken for names.")
