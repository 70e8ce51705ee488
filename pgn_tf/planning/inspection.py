"""What a corpus looks like to a pointer-generator, before any training."""

from collections import Counter
from typing import Any

from pgn_tf.data.corpus import Pairs
from pgn_tf.planning.plan import make_plan
from pgn_tf.planning.profile import quantile

WHOLE_TEXTS = {"max_source_length": 20_000, "max_target_length": 1000, "rank_passages": False}  # the widest model


def inspect(pairs: Pairs, dev: Pairs | None = None, **settings: Any) -> dict[str, Any]:
    """Lengths are in tokens and shares are percentages. The vocabulary is the one that the defaults would choose."""
    plan = make_plan(pairs, WHOLE_TEXTS | settings)
    profile = plan.profile

    def lengths(counts: Counter[int]) -> dict[str, int]:
        return {"median": quantile(counts, 0.5), "95th_percentile": quantile(counts, 0.95), "longest": max(counts)}

    def unknown(spellings: Counter[bytes]) -> float:
        counts = zip(profile.fold(spellings), spellings.values(), strict=True)
        return _percent(sum(count for word, count in counts if word.decode() not in plan.vocabulary), spellings.total())

    copies = profile.copy_positions
    report = {
        "pairs": profile.pairs,
        "skipped": {reason.decode(): count for reason, count in profile.skipped.items()},
        "source_tokens": lengths(profile.source_lengths),
        "target_tokens": lengths(profile.target_lengths),
        "distinct_words": len(profile.pairs_with),
        "vocabulary_size": len(plan.vocabulary),
        "unknown_source_percent": unknown(profile.source_spellings),
        "unknown_target_percent": unknown(profile.target_spellings + profile.first_spellings),
        "copyable_target_percent": _percent(copies.total() - copies[-1], copies.total()),
    }
    return report if dev is None else report | _overlap(pairs, dev)


def _overlap(pairs: Pairs, dev: Pairs) -> dict[str, int]:
    """Dev pairs that training also holds make the dev scores look better than they are."""
    dev_pairs = Counter((source, target) for source, target in dev)
    dev_sources = {source for source, _ in dev_pairs}
    seen = {(source, target) for source, target in pairs if source in dev_sources}
    seen_sources = {source for source, _ in seen}
    return {
        "dev_pairs": dev_pairs.total(),
        "dev_pairs_in_train": sum(count for pair, count in dev_pairs.items() if pair in seen),
        "dev_sources_in_train": sum(count for pair, count in dev_pairs.items() if pair[0] in seen_sources),
    }


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 2)
