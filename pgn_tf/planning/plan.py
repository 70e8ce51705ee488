"""A new model's vocabulary and settings: what the user set, else the preset, else the rules, else the defaults."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pgn_tf.config import UNSEGMENTED_CHINESE, DecodingOptions, ModelConfig, RunOptions, TrainingConfig
from pgn_tf.data.corpus import Pairs, rereadable
from pgn_tf.errors import InputError, InputWarning
from pgn_tf.interface.signatures import option_values
from pgn_tf.planning import rules
from pgn_tf.planning.profile import Profile
from pgn_tf.planning.ranking import learn_ranker
from pgn_tf.planning.words import choose_vocabulary
from pgn_tf.pretrained.encoder import EncoderSpec
from pgn_tf.see2017.preset import PRESET
from pgn_tf.text.ranker import Ranker
from pgn_tf.text.tokenizer import Tokenizer
from pgn_tf.text.vocabulary import SPECIAL_TOKENS, Vocabulary

GROUPS = (ModelConfig, TrainingConfig, DecodingOptions)
NO_BUDGET = RunOptions()
PRESETS = {"see2017": PRESET}


class Plan(NamedTuple):
    vocabulary: Vocabulary
    config: ModelConfig
    training: TrainingConfig
    decoding: DecodingOptions
    profile: Profile
    ranker: Ranker | None
    pretrained: EncoderSpec | None  # with only the layers that are used


def with_preset(preset: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` over the preset's, checked."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. The presets are: {', '.join(PRESETS)}.")
    known = [name for group in GROUPS for name in group.model_fields]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"Unknown option {unknown[0]}. The options are {', '.join(known)}.")
    given = PRESETS.get(preset or "", {}) | dict(settings)
    option_values(DecodingOptions.pick(given))  # This refuses options that contradict each other.
    checked = [group.parse(group.pick(given)).model_dump(mode="json", exclude_unset=True) for group in GROUPS]
    return {name: value for group in checked for name, value in group.items()}


def make_plan(
    pairs: Pairs,
    given: Mapping[str, Any],
    words: Sequence[str] | None = None,
    budget: RunOptions = NO_BUDGET,
    pretrained: EncoderSpec | None = None,
) -> Plan:
    """The `given` settings are kept, except that sizes shrink to the words that exist."""
    start = ModelConfig.parse(ModelConfig.pick(given))
    if (start.pretrained_layers or 0) > (layers := pretrained.sizes.num_hidden_layers if pretrained else 0):
        raise InputError(f"Option pretrained_layers is more than the {layers} that the option pretrained brings.")
    tokenizer = Tokenizer(start.splitting, start.fold_case)
    pairs, ranker = rereadable(pairs), None
    if given.get("rank_passages", True):
        ranker = learn_ranker(pairs, tokenizer, start.max_source_length, required="rank_passages" in given)
    profile = Profile.of(pairs, tokenizer, start.max_source_length, start.max_target_length, ranker)
    if start.splitting == "whitespace":
        _refuse_unsegmented(profile)

    if profile.target_is_longer[True] > profile.target_is_longer[False]:
        message = "Most summaries are longer than their sources. Are the source and target columns swapped?"
        warnings.warn(message, InputWarning, stacklevel=2)

    settings = rules.choose(profile, {**given, "rank_passages": bool(ranker)}, budget) | dict(given)
    if pretrained:
        affordable = rules.affordable_layers(profile, pretrained.sizes, settings["max_source_length"], budget)
        settings["pretrained_layers"] = start.pretrained_layers or affordable
        pretrained = pretrained.with_layers(settings["pretrained_layers"])
    if settings["omission_penalty"] and not settings["content_selection"]:
        raise InputError("Option omission_penalty needs content_selection, which this model does not have.")
    if "vocabulary_size" not in given:
        least = settings["vocabulary_size"] if words is None else len(SPECIAL_TOKENS) + len(words)
        settings["vocabulary_size"] = max(least, settings["generator_size"])
    vocabulary = choose_vocabulary(profile, settings["vocabulary_size"] - len(SPECIAL_TOKENS), words)
    settings["vocabulary_size"] = len(vocabulary)
    settings["generator_size"] = min(settings["generator_size"], len(vocabulary)) if start.pointer else len(vocabulary)
    if "max_length" not in given:
        settings["max_length"] = max(settings["max_target_length"], given.get("min_length", 1))
    if "min_length" not in given:
        settings["min_length"] = min(settings["min_length"], settings["max_length"])
    if "beam_size" not in given:
        settings["beam_size"] = max(DecodingOptions().beam_size, given.get("n_best", 1))
    config, training, decoding = (group.parse(group.pick(settings)) for group in GROUPS)
    return Plan(vocabulary, config, training, decoding, profile, ranker, pretrained)  # type: ignore[arg-type]


def _refuse_unsegmented(profile: Profile) -> None:
    runs = sum(n for word, n in profile.pairs_with.items() if UNSEGMENTED_CHINESE.search(word.decode()))
    if runs > profile.pairs / 2:
        raise InputError(
            "This Chinese text is not segmented into words, so splitting it on whitespace makes whole sentences into "
            "unknown tokens. Leave the option splitting at 'words', or segment the text first."
        )
