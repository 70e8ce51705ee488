"""Turning a request's options into the search's. A bad value raises nothing: its row is marked and is not searched."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from pgn_tf.config import DecodingOptions
from pgn_tf.decoding.search.constraints import NEVER
from pgn_tf.decoding.search.step import Options, Phrases, Sizes
from pgn_tf.interface.signatures import MAX_OPTION_BYTES, UNSET, Arrays, Limits, option_values
from pgn_tf.text.arrays import padded, positions
from pgn_tf.text.reader import Reader, Source
from pgn_tf.text.tokenizer import Tokenizer, Tokens
from pgn_tf.text.vocabulary import PAD

ToIds = Callable[[tf.RaggedTensor], tf.RaggedTensor]  # the words of each row, as ids for that row's source
# A model's stored minimum length suits the texts that it was trained on. A much shorter text would need padding.
SOURCE_TOKENS_PER_REQUIRED_TOKEN = 4
# These cost time even when they are off, and are seldom on. A graph that is traced without their inputs lacks them.
RARE_OPTIONS = ("prefix", "banned_words", "coverage_penalty")


class Resolved(NamedTuple):
    options: Options
    prefix: Tokens | None
    valid: tf.Tensor  # [batch]
    asked: Sizes  # before any text's length or status lowered them


def defaults_input(defaults: DecodingOptions) -> Arrays:
    return {f"default_{name}": value for name, value in option_values(defaults.model_dump()).items()}


def uses_rare_options(inputs: Arrays, defaults: DecodingOptions) -> bool:
    return any(getattr(defaults, name) or np.any(inputs.get(name, UNSET[name]) != UNSET[name]) for name in RARE_OPTIONS)


def resolve(
    inputs: Mapping[str, tf.Tensor],
    limits: Limits,
    reader: Reader,
    source: Source,
) -> Resolved:
    """Fills in the model's defaults and checks each row. A default gives way to an option that was set against it."""
    tokenizer, to_ids = reader.tokenizer, partial(reader.summary_ids, source=source)
    source_length = tf.cast(source.tokens.words.row_lengths(), tf.int32)
    given = {name: inputs[name] != tf.constant(unset) for name, unset in UNSET.items() if name in inputs}
    value = {name: tf.where(given[name], inputs[name], inputs[f"default_{name}"]) for name in given}
    in_range = tf.reduce_all([_in_range(name, value[name], limits) for name in given], 0)
    prefix, prefix_length = None, tf.zeros_like(source_length)
    banned = Phrases(*[tf.zeros([tf.size(source_length), 0], tf.int32)] * 2)
    if "prefix" in value:
        prefix = tokenizer(tf.where(in_range, value.pop("prefix"), ""), limits.max_length)
        banned = _phrases(tf.where(in_range, value.pop("banned_words"), ""), tokenizer, to_ids)
        prefix_length, in_range = tf.cast(prefix.words.row_lengths(), tf.int32), in_range & ~prefix.cut

    def give_way(name: str, yielded: tf.Tensor) -> None:
        value[name] = tf.where(given[name], value[name], yielded)

    give_way("n_best", tf.where(given["beam_size"], tf.minimum(value["n_best"], value["beam_size"]), value["n_best"]))
    give_way("beam_size", tf.maximum(value["beam_size"], value["n_best"]))
    give_way("max_length", tf.reduce_max([value["max_length"], value["min_length"], prefix_length], 0))
    give_way("min_length", tf.minimum(value["min_length"], value["max_length"]))
    valid = (
        in_range
        & (value["n_best"] <= value["beam_size"])
        & (tf.maximum(value["min_length"], prefix_length) <= value["max_length"])
    )

    asked = Sizes.of(Options(**value, banned=banned))
    if not reader.config.content_selection:
        valid &= inputs["omission_penalty"] <= 0
    if reader.config.safeguards:
        longest = tf.where(source.tokens.cut, limits.max_length, source_length + prefix_length)
        give_way(
            "min_length", tf.minimum(value["min_length"], tf.maximum(longest // SOURCE_TOKENS_PER_REQUIRED_TOKEN, 1))
        )
        value |= {name: tf.minimum(value[name], longest) for name in ("min_length", "max_length")}

    searched = valid & (source_length > 0)
    idle = {"beam_size": 1, "n_best": 1}
    numbers = {name: tf.where(searched, v, tf.cast(idle.get(name, 0), v.dtype)) for name, v in value.items()}
    options = Options(**numbers, banned=banned)
    if prefix:
        prefix_ids = padded(to_ids(prefix.words), PAD)
        options = options._replace(prefix=prefix_ids, prefix_length=tf.where(searched, prefix_length, 0))
    return Resolved(options, prefix, valid, asked)


def _in_range(name: str, values: tf.Tensor, limits: Limits) -> tf.Tensor:
    if values.dtype == tf.string:
        return tf.strings.length(values) <= MAX_OPTION_BYTES
    least, most = DecodingOptions.model_fields[name].metadata
    beams, length = limits
    ceiling = {"beam_size": beams, "n_best": beams, "min_length": length, "max_length": length}.get(name, most.le)
    return (values >= least.ge) & (values <= ceiling)


def _phrases(lines: tf.Tensor, tokenizer: Tokenizer, to_ids: ToIds) -> Phrases:
    """From one phrase a line."""
    phrases = tf.strings.split(lines, "\n")
    words = tokenizer(phrases.values, MAX_OPTION_BYTES).words
    phrase, column = positions(words)
    last = column == tf.gather(words.row_lengths(), phrase) - 1
    by_text = tf.RaggedTensor.from_row_splits(
        words.values, tf.gather(words.row_splits, phrases.row_splits), validate=False
    )
    preceding = by_text.with_values(tf.where(last, tf.cast(column, tf.int32), NEVER))
    return Phrases(padded(to_ids(by_text), PAD), padded(preceding, NEVER))
