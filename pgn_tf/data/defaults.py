"""Choosing every setting that the user left open, from what a corpus is like."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pgn_tf.config import PRESETS, UNSEGMENTED_CHINESE, DecodingOptions, ModelConfig, TrainingConfig
from pgn_tf.data.chunks import Pairs
from pgn_tf.data.profile import Profile, quantile
from pgn_tf.errors import InputError
from pgn_tf.text.tokenizer import Tokenizer
from pgn_tf.text.vocabulary import SPECIAL_TOKENS, Vocabulary

GROUPS = (ModelConfig, TrainingConfig, DecodingOptions)
LONGEST = {"max_source_length": 400, "max_target_length": 256}  # that the rules choose


class Plan(NamedTuple):
    vocabulary: Vocabulary
    config: ModelConfig
    training: TrainingConfig
    decoding: DecodingOptions
    profile: Profile


def with_preset(preset: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` over the preset's, checked."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. The presets are: {', '.join(PRESETS)}.")
    known = [name for group in GROUPS for name in group.model_fields]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"Unknown option {unknown[0]}. The options are {', '.join(known)}.")
    given = PRESETS.get(preset or "", {}) | dict(settings)
    checked = [group.parse(group.pick(given)).model_dump(mode="json", exclude_unset=True) for group in GROUPS]
    return {name: value for group in checked for name, value in group.items()}


def plan(pairs: Pairs, given: Mapping[str, Any], words: Sequence[str] | None = None) -> Plan:
    """Reads `pairs` once. The `given` settings are kept, except that sizes shrink to the words that exist."""
    start = ModelConfig.parse(LONGEST | ModelConfig.pick(given))
    tokenizer = Tokenizer(start.splitting, start.fold_case)
    profile = Profile.of(pairs, tokenizer, start.max_source_length, start.max_target_length)
    if start.splitting == "whitespace":
        _refuse_unsegmented(profile)

    settings = _rules(profile, start, given) | dict(given)
    if "vocabulary_size" not in given:
        least = settings["vocabulary_size"] if words is None else len(SPECIAL_TOKENS) + len(words)
        settings["vocabulary_size"] = max(least, settings["generator_size"])
    vocabulary = profile.vocabulary(settings["vocabulary_size"] - len(SPECIAL_TOKENS), words)
    settings["vocabulary_size"] = len(vocabulary)
    settings["generator_size"] = min(settings["generator_size"], len(vocabulary)) if start.pointer else len(vocabulary)
    if "max_length" not in given:
        settings["max_length"] = max(settings["max_target_length"], given.get("min_length", 1))
    if "min_length" not in given:
        settings["min_length"] = min(settings["min_length"], settings["max_length"])
    if "beam_size" not in given:
        settings["beam_size"] = max(DecodingOptions().beam_size, given.get("n_best", 1))
    config, training, decoding = (group.parse(group.pick(settings)) for group in GROUPS)
    return Plan(vocabulary, config, training, decoding, profile)  # type: ignore[arg-type]


def _rules(profile: Profile, start: ModelConfig, given: Mapping[str, Any]) -> dict[str, Any]:
    def words_seen(counts: Counter[bytes], times: int) -> int:
        return len(SPECIAL_TOKENS) + max(1, sum(count >= times for count in counts.values()))

    copies = Counter({position: count for position, count in profile.copy_positions.items() if position >= 0})
    last_useful = quantile(copies, 0.98) + 1 if copies else 0
    long_summaries = quantile(profile.target_lengths, 0.5) >= 30
    adam_rate = TrainingConfig().learning_rate * min(1, ModelConfig().decoder_size / start.decoder_size)
    return {
        # Reading on costs time and adds little once nearly every word that summaries copy has appeared.
        "max_source_length": min(_round_up(max(last_useful, 128), 16), LONGEST["max_source_length"]),
        "max_target_length": min(quantile(profile.target_lengths, 0.995) + 2, LONGEST["max_target_length"]),
        # Rarer words stay unknown, which is how the model learns to copy words that it has never seen.
        "vocabulary_size": min(_round_up(words_seen(profile.pairs_with, 5), 32), 30_000),
        "generator_size": min(_round_up(words_seen(profile.targets_with, 10), 32), 2048),
        # A one-sentence summary hardly repeats itself, and there the coverage loss costs about 2 ROUGE-1.
        "coverage": long_summaries or "coverage_weight" in given,
        "source_features": True,
        "follow_copies": start.pointer,
        "learning_rate": 0.15 if given.get("optimizer") == "adagrad" else adam_rate,
        "dropout": 0.2 if profile.pairs < 10_000 else 0.1,
        "min_length": quantile(profile.target_lengths, 0.4 if long_summaries else 0.1),
        "length_penalty": 1.0,
        "no_repeat_ngram": 3,
    }


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _refuse_unsegmented(profile: Profile) -> None:
    runs = sum(n for word, n in profile.pairs_with.items() if UNSEGMENTED_CHINESE.search(word.decode()))
    if runs > profile.pairs / 2:
        raise InputError(
            "This Chinese text is not segmented into words, so splitting it on whitespace makes whole sentences into "
            "unknown tokens. Leave the option splitting at 'words', or segment the text first."
        )
