"""The graphs that answer the signatures, shared by the Keras model and its export."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import tensorflow as tf

from pgn_tf.config import ModelConfig
from pgn_tf.decoding.compiled import in_fixed_shapes
from pgn_tf.decoding.confidence import Calibration, gather_evidence
from pgn_tf.decoding.options import RARE_OPTIONS, resolve
from pgn_tf.decoding.safeguards import neutral_tokens
from pgn_tf.decoding.search.beam import beam_search
from pgn_tf.decoding.search.step import Hypotheses, Options, Sizes
from pgn_tf.decoding.sentences import Marks, as_units
from pgn_tf.decoding.stepper import EncodedTexts, SourceArrays
from pgn_tf.interface.results import Status
from pgn_tf.interface.signatures import UNCALIBRATED, UNSET, Limits
from pgn_tf.modeling import losses
from pgn_tf.modeling.network import Blocks, Network
from pgn_tf.text.arrays import padded
from pgn_tf.text.detokenizer import Summaries, detokenize
from pgn_tf.text.reader import Reader, Source
from pgn_tf.text.tokenizer import Tokens
from pgn_tf.text.vocabulary import END, PAD, SPECIAL_TOKENS, UNKNOWN

Tensors = dict[str, tf.Tensor]
Search = Callable[..., Hypotheses]

TEXT_SPEC = {"text": tf.TensorSpec([None], tf.string, "text")}
DECODE_SPEC = TEXT_SPEC | {name: tf.TensorSpec([None], unset.dtype, name) for name, unset in UNSET.items()}
# The model's defaults are inputs too, so that tuning them does not trace the graph again.
SEARCH_SPEC = DECODE_SPEC | {f"default_{name}": tf.TensorSpec([], unset.dtype) for name, unset in UNSET.items()}
LEAN_SPEC = {name: spec for name, spec in SEARCH_SPEC.items() if not name.endswith(RARE_OPTIONS)}
SCORE_SPEC = TEXT_SPEC | {"target": tf.TensorSpec([None], tf.string, "target")}


@dataclass(frozen=True)
class Pipeline:
    """Outputs are as wide as the batch needs, and a batch has at least one row."""

    network: Network
    reader: Reader
    calibration: Calibration | None
    limits: Limits
    xla: bool = False
    blocks: Blocks | None = None  # An export keeps them ready. Otherwise each call makes them.

    def decode(self, inputs: Tensors, search: Search | None = None) -> Tensors:
        """From `SEARCH_SPEC` or `LEAN_SPEC` to the `attention` signature's outputs and the fields of `Evidence`.

        If the pretrained encoder's states are known already, they may come as the input `pretrained`.
        """
        source = self.reader.read(inputs["text"], find_units=True)
        tokens, vocabulary = source.tokens, self.reader.vocabulary
        empty = tokens.words.row_lengths() == 0
        options, prefix, valid, asked = resolve(inputs, self.limits, self.reader, source)
        pretrained = inputs["pretrained"] if "pretrained" in inputs else self._pretrained_states(source)
        arrays = source_arrays(source, self.reader.config)._replace(pretrained=pretrained)
        search = search or partial(beam_search, exact=self.reader.config.exact_search, shrink=not self.xla)
        best, shares = self._search(search, arrays, options, asked)

        # A token is copied when the copy term is at least half of its probability.
        on_tokens = losses.attention_on(best.tokens, source.ids[:, None], best.attention)
        copied = losses.log_copy_share(best.gates, *on_tokens) >= best.log_probs - math.log(2)
        found = best.found & (valid & ~empty)[:, None]
        summaries = Summaries(best.tokens, best.lengths, copied, best.attention, best.positions)
        is_verbatim = self.reader.config.sentences == "verbatim"
        written = detokenize(summaries, source._replace(units=arrays.units), prefix, vocabulary, keep_case=is_verbatim)
        evidence = gather_evidence(source, best, written, shares, len(vocabulary))
        confidence = tf.fill(tf.shape(empty), UNCALIBRATED)
        if self.calibration:
            confidence = tf.where(found[:, 0], self.calibration.confidence(evidence), 0.0)
        scores = tf.where(found, best.scores, 0.0)
        real = tf.sequence_mask(best.lengths[:, 0], tf.shape(best.tokens)[2])
        return {
            "summary": written.text[:, 0],
            "score": scores[:, 0],
            "confidence": confidence,
            "status": _status(tokens, valid & (found[:, 0] | empty)),
            "n_best_count": tf.reduce_sum(tf.cast(found, tf.int32), 1),
            "n_best_summaries": written.text,
            "n_best_scores": scores,
            "token_count": best.lengths[:, 0],
            "tokens": written.tokens[:, 0],
            "copied": written.spans[:, 0, :, 0] >= 0,
            "p_gen": tf.where(real, tf.sigmoid(best.gates[:, 0]), 0.0),
            "log_probs": tf.where(real, best.log_probs[:, 0], 0.0),
            "spans": written.spans[:, 0],
            "source_count": tf.cast(tokens.words.row_lengths(), tf.int32),
            "source_spans": tf.stack([padded(tokens.starts, -1), padded(tokens.ends, -1)], 2),
            "attention": tf.where(real[..., None], best.attention[:, 0], 0.0),
            **evidence._asdict(),
        }

    def score(self, inputs: Tensors) -> Tensors:
        """From `SCORE_SPEC` to the outputs of the `score` signature."""
        source = self.reader.read(inputs["text"])
        target = self.reader.tokenizer(inputs["target"], self.limits.max_length)
        count = tf.cast(target.words.row_lengths(), tf.int32) + 1
        ids = tf.pad(padded(self.reader.summary_ids(target.words, source), PAD), [[0, 0], [0, 1]], constant_values=PAD)
        ids = tf.where(tf.range(tf.shape(ids)[1]) == count[:, None] - 1, END, ids)
        spellings = tf.pad(padded(target.spellings), [[0, 0], [0, 1]], constant_values="")
        special = tf.gather(SPECIAL_TOKENS, tf.minimum(ids, END))
        forced = self.network(source.ids, source.features, ids, self._pretrained_states(source))
        return {
            "status": _status(source.tokens, ~target.cut),
            "token_count": count,
            "tokens": tf.where((ids == UNKNOWN) | (ids == END), special, spellings),
            "log_probs": tf.where(ids != PAD, forced.log_probs, 0.0),
            "p_gen": tf.where(ids != PAD, forced.p_gen, 0.0),
        }

    def pieces(self, inputs: Tensors) -> Tensors:
        """From `TEXT_SPEC` to what the pretrained encoder would read, and the sources' width."""
        source, splitter = self.reader.read(inputs["text"]), self.reader.splitter
        pieces = splitter(source.tokens)  # type: ignore[misc]
        return {"values": pieces.values, "splits": pieces.row_splits, "width": tf.shape(source.ids)[1]}

    def _pretrained_states(self, source: Source) -> tf.Tensor | None:
        if self.reader.splitter is None or self.network.pretrained is None:
            return None
        return self.network.pretrained.of_batch(self.reader.splitter(source.tokens), tf.shape(source.ids)[1])

    def search_ids(
        self, search: Search, source: SourceArrays, options: Options, sizes: Sizes
    ) -> tuple[Hypotheses, tf.Tensor]:
        """The part between the text ops, which XLA can compile. It also returns the shares of the `Selection`."""
        blocks = Blocks() if self.xla else self.blocks or self.network.blocks()
        model = EncodedTexts(self.network, self.reader, source, blocks, self.xla)
        shares = model.selection.shares[:, 0] if model.selection else tf.zeros_like(source.ids, tf.float32)
        return search(model, options, sizes), shares

    def _search(
        self, search: Search, arrays: SourceArrays, options: Options, asked: Sizes
    ) -> tuple[Hypotheses, tf.Tensor]:
        if self.xla:
            run = partial(self.search_ids, search, sizes=asked)
            best, shares = in_fixed_shapes(run, arrays, options, self.reader.config.max_source_length)
        else:
            best, shares = self.search_ids(search, arrays, options, Sizes.of(options))
        width = tf.shape(arrays.ids)[1]
        steps = tf.maximum(tf.reduce_max(best.lengths), 1)
        trimmed = {name: getattr(best, name)[:, :, :steps] for name in ("tokens", "log_probs", "gates", "positions")}
        return best._replace(attention=best.attention[:, :, :steps, :width], **trimmed), shares[:, :width]


def source_arrays(source: Source, config: ModelConfig) -> SourceArrays:
    if not source.units:
        return SourceArrays(source.ids, source.features)
    units, neutral, marks = source.units, neutral_tokens(source), None
    if config.sentences != "free":
        marks = Marks.of(source)
    if marks and config.sentences == "verbatim":
        units, neutral = as_units(units, marks), tf.zeros_like(neutral)
    return SourceArrays(source.ids, source.features, units, neutral, marks)


def _status(source: Tokens, valid: tf.Tensor) -> tf.Tensor:
    read = tf.where(source.words.row_lengths() == 0, Status.EMPTY.value, Status.OK.value)
    return tf.where(valid, tf.where(source.cut, Status.SOURCE_CUT.value, read), Status.INVALID_OPTION.value)
