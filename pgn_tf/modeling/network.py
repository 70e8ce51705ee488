"""The layers put together: from ids to the probabilities of ids."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_tf.config import ModelConfig
from pgn_tf.layers import Encoder, Generator, PointerGeneratorCell
from pgn_tf.layers.feature_embedding import FeatureEmbedding
from pgn_tf.layers.products import blocks_of
from pgn_tf.modeling import losses
from pgn_tf.pretrained.encoder import EncoderSpec, PretrainedEncoder
from pgn_tf.text.features import GROUP_SIZES
from pgn_tf.text.vocabulary import END, PAD, START, UNKNOWN

WORD_GROUPS = 1021  # Word dropout draws once for all ids that are equal modulo this, and not once for each word.
SOURCE_INPUTS, SOURCE_STATES, OUTPUTS, WORDS, TARGET_INPUTS, PRETRAINED = range(6)  # each dropout's own seed


class Encoded(NamedTuple):
    """All that the decoder gets from an encoder."""

    states: tf.Tensor  # [batch, source, width]
    mask: tf.Tensor  # [batch, source]: true for real tokens
    first_state: list[tf.Tensor]  # the decoder's hidden and cell states
    selection: tf.Tensor | None  # [batch, source]: the logit of each token being in the summary


class TeacherForced(NamedTuple):
    log_probs: tf.Tensor  # [batch, steps]
    p_gen: tf.Tensor  # [batch, steps]
    attention: tf.Tensor  # [batch, steps, source]
    selection: tf.Tensor | None  # as in `Encoded`


class Blocks(NamedTuple):
    """`blocks_of` the two largest kernels that a search multiplies by."""

    lstm: tf.Tensor | None = None
    generator: tf.Tensor | None = None


class Network(keras.layers.Layer):
    """An embedding shared by source and target, the encoder, the cell, the generator and the content selector."""

    def __init__(self, config: ModelConfig, pretrained: EncoderSpec | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = config.vocabulary_size
        self.dropout, self.word_dropout = config.dropout, config.word_dropout
        policy, width = self.dtype_policy, config.embedding_size
        bridge = "relu" if config.wiring == "see2017" else "tanh"
        self.embeddings = self.add_weight(
            (config.vocabulary_size, width), keras.initializers.RandomNormal(stddev=0.1), name="embeddings"
        )
        self.features = None
        if config.source_features:
            self.features = FeatureEmbedding(GROUP_SIZES, width, dtype=policy, name="features")
        self.encoder = Encoder(config.encoder_size, config.decoder_size, bridge, dtype=policy, name="encoder")
        self.cell = PointerGeneratorCell(
            config.decoder_size,
            config.attention_size,
            config.pointer,
            config.coverage,
            config.wiring,
            config.follow_copies,
            dtype=policy,
            name="cell",
        )
        self.generator = Generator(config.generator_size, dtype=policy, name="generator")
        self.encoder.build((None, None, width))
        self.cell.build((None, None, width), (None, None, 2 * config.encoder_size))
        self.generator.build((None, config.decoder_size))
        self.selector = None
        if config.content_selection:
            few = keras.initializers.Constant(-1.5)  # Few of a source's words are in its summary.
            self.selector = keras.layers.Dense(1, bias_initializer=few, dtype=policy, name="selector")
            self.selector.build((None, 2 * config.encoder_size))
        self.pretrained = self.adapter = None
        if pretrained:
            self.pretrained = PretrainedEncoder(pretrained, name="pretrained")
            small = keras.initializers.RandomNormal(stddev=0.005)
            size = width + 2 * config.encoder_size
            self.adapter = keras.layers.Dense(size, kernel_initializer=small, dtype=policy, name="adapter")
            self.adapter.build((None, self.pretrained.width))
        self.built = True

    def blocks(self) -> Blocks:
        kernels = (self.cell.lstm.kernel, self.generator.kernel)
        return Blocks(*(blocks_of(tf.cast(kernel, self.compute_dtype)) for kernel in kernels))

    def known(self, ids: tf.Tensor) -> tf.Tensor:
        """A copied unknown word is fed back as the unknown token, whose id is zero."""
        return ids * tf.cast(ids < self.vocabulary_size, ids.dtype)

    def embed(self, known_ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(tf.cast(self.embeddings, self.variable_dtype), known_ids), self.compute_dtype)

    def encode(
        self,
        ids: tf.Tensor,
        features: tf.Tensor,
        pretrained: tf.Tensor | None = None,
        seed: tf.Tensor | None = None,
        in_one_op: bool = False,
    ) -> Encoded:
        """The one way from a source's ids to its states. A `seed`, which seeds dropout, means that this is training.

        `pretrained` is what `self.pretrained` made of the source. It is added to the LSTM's inputs and to its states.
        """
        inputs, mask = self._embed_with_dropout(ids, seed, SOURCE_INPUTS), ids != PAD
        if self.features is not None:
            inputs += self.features(features)
        if self.adapter is not None:
            for_inputs, for_states = tf.split(self._adapt(pretrained, seed), [inputs.shape[2], -1], 2)
            inputs += for_inputs
        states, *first_state = self.encoder(inputs, mask=mask, training=seed is not None, in_one_op=in_one_op)
        if self.adapter is not None:
            states += for_states
        states = self._drop(states, seed, SOURCE_STATES)
        selection = None
        if self.selector is not None:
            logits = self.selector(tf.reshape(states, [-1, states.shape[2]]))
            selection = tf.cast(tf.reshape(logits, tf.shape(ids)), self.variable_dtype)
        return Encoded(states, mask, first_state, selection)

    def call(
        self,
        source: tf.Tensor,
        features: tf.Tensor,
        target: tf.Tensor,
        pretrained: tf.Tensor | None = None,
        training: bool = False,
        seed: tf.Tensor | None = None,
    ) -> TeacherForced:
        """`source` and `features` are [batch, source], and `target` [batch, steps]. `seed` is for dropout."""
        if not training:
            seed = None
        elif seed is None:
            seed = tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32)
        encoded = self.encode(source, features, pretrained, seed)
        previous = tf.pad(target[:, :-1], [[0, 0], [1, 0]], constant_values=START)
        output, attention, gate = self.cell(
            self._embed_with_dropout(previous, seed, TARGET_INPUTS),
            encoded.states,
            encoded.first_state,
            values_mask=encoded.mask,
            occurrences=previous[..., None] == source[:, None],
            training=training,
        )

        size = self.generator.size
        rows = tf.reshape(self._drop(output, seed, OUTPUTS), [-1, self.cell.units])
        log_p_voc = self.generator.log_prob(rows, tf.reshape(tf.minimum(target, size - 1), [-1]), training)
        log_probs = losses.log_add(
            losses.log_generator_share(gate, tf.reshape(log_p_voc, tf.shape(target)), target < size),
            losses.log_copy_share(gate, *losses.attention_on(target, source, attention)),
        )
        return TeacherForced(log_probs, tf.sigmoid(gate), attention, encoded.selection)

    def _adapt(self, pretrained: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        adapter: Any = self.adapter
        pretrained, (batch, source, _) = tf.cast(pretrained, self.compute_dtype), tf.unstack(tf.shape(pretrained))
        if seed is not None:  # All the tokens of a text lose the same dimensions, which takes far fewer draws.
            pretrained *= self._drop(tf.ones_like(pretrained[:, :1]), seed, PRETRAINED)
        return tf.reshape(
            adapter(tf.reshape(pretrained, [batch * source, pretrained.shape[2]])), [batch, source, adapter.units]
        )

    def _embed_with_dropout(self, ids: tf.Tensor, seed: tf.Tensor | None, site: int) -> tf.Tensor:
        if seed is not None and self.word_dropout:  # Source and target share a draw, so they lose the same words.
            ids = drop_words(ids, self.word_dropout, tf.random.fold_in(seed, WORDS))
        return self._drop(self.embed(self.known(ids)), seed, site)

    def _drop(self, values: tf.Tensor, seed: tf.Tensor | None, site: int) -> tf.Tensor:
        if seed is None or not self.dropout:
            return values
        return tf.nn.experimental.stateless_dropout(values, self.dropout, tf.random.fold_in(seed, site))


def drop_words(ids: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """Makes a word unknown wherever it stands in its row, as a word that is new to the model would be."""
    draws = tf.random.stateless_uniform([tf.shape(ids)[0], WORD_GROUPS], seed)
    return tf.where((tf.gather(draws, ids % WORD_GROUPS, batch_dims=1) < rate) & (ids > END), UNKNOWN, ids)
