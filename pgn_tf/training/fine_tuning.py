"""Starting from a trained model, with the new data's frequent words added to its vocabulary."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgn_tf.config import RunOptions
from pgn_tf.data.corpus import Pairs
from pgn_tf.errors import InputError
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.planning.plan import make_plan
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.text.vocabulary import SPECIAL_TOKENS, UNKNOWN, Entry, Vocabulary
from pgn_tf.training.dev_search import search, to_compare_on

ARCHITECTURE = {
    *("splitting", "fold_case", "wiring", "pointer", "source_features", "follow_copies", "content_selection"),
    *("embedding_size", "encoder_size", "decoder_size", "attention_size", "pretrained", "pretrained_layers"),
}
INHERITED = {"coverage", "safeguards", "allow_new_names"}  # unless they are given
SPECIALS = len(SPECIAL_TOKENS)


def extended(base: PointerGenerator, pairs: Pairs, given: Mapping[str, Any], budget: RunOptions) -> PointerGenerator:
    """A model with `base`'s weights. Lengths and training settings are chosen afresh for `pairs`."""
    fixed = base.config.model_dump(include=ARCHITECTURE)
    for name in sorted(fixed.keys() & given.keys()):
        if given[name] != fixed[name]:
            raise InputError(f"Fine-tuning cannot change {name} from {fixed[name]!r} to {given[name]!r}.")
    plan = make_plan(
        pairs,
        {**base.config.model_dump(include=INHERITED), **given, **fixed},
        budget=budget,
        pretrained=base.pretrained,
    )

    old, new = base.vocabulary.entries, plan.vocabulary.entries
    generated = _union(old[: base.config.generator_size - SPECIALS], new[: plan.config.generator_size - SPECIALS])
    names = {entry.word for entry in (*old, *new) if entry.is_name}
    entries = [entry._replace(is_name=entry.word in names) for entry in _union(generated, old, new)]
    vocabulary = Vocabulary(entries, plan.vocabulary.sentence_case, plan.vocabulary.title_case)
    config = plan.config.replace(generator_size=SPECIALS + len(generated))
    model = PointerGenerator(
        vocabulary, config, plan.training, plan.decoding, ranker=plan.ranker, pretrained=plan.pretrained
    )

    for part in ("features", "encoder", "cell", "selector", "pretrained", "adapter"):
        if (layer := getattr(base.network, part)) is not None:
            getattr(model.network, part).set_weights(layer.get_weights())
    # A new word starts out as the unknown token that it has been so far, and as unlikely to be generated.
    old_ids = {entry.word: index for index, entry in enumerate(old, SPECIALS)}
    rows = [*range(SPECIALS), *(old_ids.get(entry.word, UNKNOWN) for entry in vocabulary.entries)]
    model.network.embeddings.assign(base.network.embeddings.numpy()[rows])
    kernel = base.network.generator.kernel.numpy()
    added = [(0, 0), (0, model.config.generator_size - base.config.generator_size)]
    model.network.generator.kernel.assign(
        np.concatenate([np.pad(kernel[:-1], added, "mean"), np.pad(kernel[-1:], added, "minimum")])
    )
    return model


def dev_rouge(model: PointerGenerator, dev: Pairs) -> tuple[float, ...]:
    return tuple(search(model, to_compare_on(dev)).scores.mean(0).tolist())


def keep_the_better(run: RunFolder, model: PointerGenerator, dev: Pairs) -> str | None:
    """Lets `model` replace a fine-tuning run's starting model only if it is better. Returns what to tell the user."""
    config = run.read_config()
    if config.start_rouge is None:
        return None
    rouge = dev_rouge(model, dev)
    config.start_is_best = sum(rouge) <= sum(config.start_rouge)
    run.write_config(config)
    before, after = (" / ".join(f"{score:.2f}" for score in scores) for scores in (config.start_rouge, rouge))
    kept = "starting" if config.start_is_best else "fine-tuned"
    return f"ROUGE on dev was {before} at the start, and is {after} after fine-tuning. The run uses the {kept} model."


def _union(*groups: tuple[Entry, ...]) -> tuple[Entry, ...]:
    by_word: dict[str, Entry] = {}
    for group in groups:
        for entry in group:
            by_word.setdefault(entry.word, entry)
    return tuple(by_word.values())
