"""The graphs behind `pgn_tf.interface.signatures`, shared by the Keras model and its export."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import tensorflow as tf

from pgn_tf.config import DecodingOptions, ModelConfig
from pgn_tf.decoding.brackets import Brackets
from pgn_tf.decoding.mixture import Mixture, SourceIndex
from pgn_tf.decoding.options import resolve
from pgn_tf.decoding.search.beam import beam_search
from pgn_tf.decoding.search.step import Hypotheses, Options, Sizes, Step
from pgn_tf.decoding.selection import Selection
from pgn_tf.interface.results import Status
from pgn_tf.interface.signatures import UNSET, Limits
from pgn_tf.layers import CellState
from pgn_tf.modeling import losses
from pgn_tf.modeling.network import Network
from pgn_tf.text.detokenizer import detokenize
from pgn_tf.text.features import token_features
from pgn_tf.text.tokenizer import Tokenizer, Tokens, padded
from pgn_tf.text.vocabulary import END, PAD, SPECIAL_TOKENS, UNKNOWN, Vocabulary

Tensors = dict[str, tf.Tensor]
Search = Callable[..., Hypotheses]

TEXT_SPEC = {"text": tf.TensorSpec([None], tf.string, "text")}
DECODE_SPEC = TEXT_SPEC | {name: tf.TensorSpec([None], unset.dtype, name) for name, unset in UNSET.items()}
SCORE_SPEC = TEXT_SPEC | {"target": tf.TensorSpec([None], tf.string, "target")}
XLA_SOURCE_STEP = 64  # XLA compiles for each shape, so sources are padded to a multiple of this


@dataclass(frozen=True)
class Pipeline:
    """Outputs are as wide as the batch needs, and a batch has at least one row."""

    network: Network
    vocabulary: Vocabulary
    config: ModelConfig
    defaults: DecodingOptions
    limits: Limits
    xla: bool = False

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.config.splitting, self.config.fold_case)

    def decode(self, inputs: Tensors, search: Search = beam_search) -> Tensors:
        """From `DECODE_SPEC` to the outputs of the `attention` signature."""
        source, source_ids = self._read(inputs["text"])
        empty = source.words.row_lengths() == 0
        to_ids = partial(self._ids, source=source)
        options, prefix, valid = resolve(inputs, self.defaults, self.limits, self.tokenizer, to_ids, empty)
        best = self._search(search, source_ids, padded(token_features(source)), options)

        # A token is copied when the copy term is at least half of its probability.
        copy_share = losses.log_copy_share(
            best.gates, *losses.attention_on(best.tokens, source_ids[:, None], best.attention)
        )
        copied = copy_share >= best.log_probs - math.log(2)
        found = best.found & (valid & ~empty)[:, None]
        written = detokenize(
            best.tokens, best.lengths, copied, best.attention, source_ids, source, prefix, self.vocabulary
        )
        scores = tf.where(found, best.scores, 0.0)
        real = tf.sequence_mask(best.lengths[:, 0], tf.shape(best.tokens)[2])
        return {
            "summary": written.text[:, 0],
            "score": scores[:, 0],
            "status": _status(source, valid & (found[:, 0] | empty)),
            "n_best_count": tf.reduce_sum(tf.cast(found, tf.int32), 1),
            "n_best_summaries": written.text,
            "n_best_scores": scores,
            "token_count": best.lengths[:, 0],
            "tokens": written.tokens[:, 0],
            "copied": real & copied[:, 0],
            "p_gen": tf.where(real, tf.sigmoid(best.gates[:, 0]), 0.0),
            "log_probs": tf.where(real, best.log_probs[:, 0], 0.0),
            "spans": written.spans[:, 0],
            "source_count": tf.cast(source.words.row_lengths(), tf.int32),
            "source_spans": tf.stack([padded(source.starts, -1), padded(source.ends, -1)], 2),
            "attention": tf.where(real[..., None], best.attention[:, 0], 0.0),
        }

    def score(self, inputs: Tensors) -> Tensors:
        """From `SCORE_SPEC` to the outputs of the `score` signature."""
        source, source_ids = self._read(inputs["text"])
        target = self.tokenizer(inputs["target"], self.limits.max_length)
        count = tf.cast(target.words.row_lengths(), tf.int32) + 1
        ids = tf.pad(padded(self._ids(target.words, source), PAD), [[0, 0], [0, 1]], constant_values=PAD)
        ids = tf.where(tf.range(tf.shape(ids)[1]) == count[:, None] - 1, END, ids)
        spellings = tf.pad(padded(target.spellings), [[0, 0], [0, 1]], constant_values="")
        special = tf.gather(SPECIAL_TOKENS, tf.minimum(ids, END))
        forced = self.network(source_ids, padded(token_features(source)), ids)
        return {
            "status": _status(source, ~target.cut),
            "token_count": count,
            "tokens": tf.where((ids == UNKNOWN) | (ids == END), special, spellings),
            "log_probs": tf.where(ids != PAD, forced.log_probs, 0.0),
            "p_gen": tf.where(ids != PAD, forced.p_gen, 0.0),
        }

    def search_ids(
        self, search: Search, source_ids: tf.Tensor, features: tf.Tensor, options: Options, sizes: Sizes
    ) -> Hypotheses:
        """The part between the text ops, all of which XLA can compile."""
        network, cell = self.network, self.network.cell
        states, *first = network.encode(source_ids, features)
        memory = cell.attention.remember(states, source_ids != PAD)
        index = copyable = SourceIndex.of(source_ids, len(self.vocabulary))
        if not self.config.pointer:
            copyable = SourceIndex.of(tf.fill(tf.shape(source_ids), PAD), len(self.vocabulary))
        logits = network.select(states)
        selection = None if logits is None else Selection.of(logits, source_ids, index)
        start = cell.first_state(memory, first)
        brackets = Brackets(self.vocabulary)

        def step(tokens: tf.Tensor, carried: tuple[CellState, tf.Tensor]) -> Step:
            state, tally = carried
            state = tf.nest.map_structure(lambda now, then: tf.ensure_shape(now, [None, then.shape[1]]), state, start)
            occurrences = tf.reshape(tokens[..., None] == source_ids[:, None], tf.shape(state.attention))
            (output, attention, gate), state = cell.step(
                network.embed(tf.reshape(tokens, [-1])), state, memory, occurrences
            )
            mixture = Mixture(network.generator(output), gate, attention, copyable)
            if selection is None:
                return Step(mixture, (state, tally), state.coverage, attention, gate)
            tally = brackets.add(tally, tokens)
            overlap, unmatched = selection.overlap(state.written), brackets.unmatched(tally)
            return Step(mixture, (state, tally), state.coverage, attention, gate, overlap, unmatched)

        return search(step, (start, brackets.start(tf.shape(source_ids)[0])), options, sizes)

    def _search(self, search: Search, source_ids: tf.Tensor, features: tf.Tensor, options: Options) -> Hypotheses:
        run: Any = partial(self.search_ids, search)
        width = tf.shape(source_ids)[1]
        if self.xla:
            run = tf.function(run, jit_compile=True, autograph=False)
            paddings = [[0, 0], [0, -width % XLA_SOURCE_STEP]]
            source_ids, features = tf.pad(source_ids, paddings, constant_values=PAD), tf.pad(features, paddings)
        best = run(source_ids, features, options, Sizes.of(options))
        steps = tf.maximum(tf.reduce_max(best.lengths), 1)
        tokens, log_probs, gates = (values[:, :, :steps] for values in (best.tokens, best.log_probs, best.gates))
        attention = best.attention[:, :, :steps, :width]
        return best._replace(tokens=tokens, log_probs=log_probs, gates=gates, attention=attention)

    def _read(self, texts: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        source = self.tokenizer(texts, self.config.max_source_length)
        return source, padded(self.vocabulary.source_ids(source.words), PAD)

    def _ids(self, words: tf.RaggedTensor, source: Tokens) -> tf.RaggedTensor:
        return self.vocabulary.ids(words, source.words, self.config.generator_size, self.config.pointer)


def _status(source: Tokens, valid: tf.Tensor) -> tf.Tensor:
    read = tf.where(source.words.row_lengths() == 0, Status.EMPTY.value, Status.OK.value)
    return tf.where(valid, tf.where(source.cut, Status.SOURCE_CUT.value, read), Status.INVALID_OPTION.value)
