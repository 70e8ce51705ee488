"""A summary's confidence: the ROUGE-1 that it can expect, from 0 to 1, judged by signs that the search leaves."""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, ConfigDict

from pgn_tf.decoding.search.step import Hypotheses
from pgn_tf.modeling.losses import mean_over_steps
from pgn_tf.text.arrays import padded
from pgn_tf.text.detokenizer import Written
from pgn_tf.text.reader import Source
from pgn_tf.text.vocabulary import PAD

RIDGE = 100.0  # In effect, this many made-up examples say that no sign matters.
UNFAMILIAR_QUANTILE = 0.01
WORD = r"[\pL\pN].*"


class Evidence(NamedTuple):
    signs: tf.Tensor  # [batch, signs]
    familiarity: tf.Tensor  # [batch]: the share of the text's words that the vocabulary has


class Calibration(BaseModel):
    """A linear function of the signs, fitted on dev. It is stored with the model."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: tuple[float, ...]
    bias: float
    lows: tuple[float, ...]  # Each sign is clipped to its range on dev, since nothing is known beyond that.
    highs: tuple[float, ...]
    familiar: float  # Nearly all dev texts have at least this familiarity.

    @classmethod
    def fit(cls, evidence: Evidence, rouge1: np.ndarray) -> Self:
        """Ridge regression of `rouge1`, from 0 to 1, on the standardized signs."""
        signs = np.asarray(evidence.signs, float)
        mean, spread = signs.mean(0), signs.std(0) + 1e-6
        standard = (signs - mean) / spread
        gram = standard.T @ standard + RIDGE * np.eye(len(mean))
        weights = np.linalg.solve(gram, standard.T @ (rouge1 - rouge1.mean())) / spread
        return cls(
            weights=tuple(weights),
            bias=rouge1.mean() - weights @ mean,
            lows=tuple(signs.min(0)),
            highs=tuple(signs.max(0)),
            # A few dev texts without words must not make every text look familiar.
            familiar=max(np.quantile(evidence.familiarity, UNFAMILIAR_QUANTILE), np.median(evidence.familiarity) / 2),
        )

    def confidence(self, evidence: Evidence) -> tf.Tensor:
        signs = tf.clip_by_value(evidence.signs, self.lows, self.highs)
        expected = tf.clip_by_value(tf.reduce_sum(signs * self.weights, 1) + self.bias, 0.0, 1.0)
        # Dev holds no gibberish or foreign text to learn from. So the confidence fades to 0 as a text's familiarity
        # falls from what dev has to two thirds of that.
        fading = 3 * (evidence.familiarity + 1e-6) / (self.familiar + 1e-6) - 2
        return expected * tf.clip_by_value(fading, 0.0, 1.0)


def gather_evidence(source: Source, best: Hypotheses, written: Written, shares: tf.Tensor, known_ids: int) -> Evidence:
    """Of each text's best summary. `shares` is that field of `Selection`, or zeros.

    A stored calibration has a weight for each sign, so changing the signs changes the stored format.
    """
    tokens, log_probs, attention = best.tokens[:, 0], best.log_probs[:, 0], best.attention[:, 0]
    real, in_source = tf.sequence_mask(best.lengths[:, 0], tf.shape(tokens)[1]), source.ids != PAD
    log_probs, score = tf.where(real, log_probs, 0.0), tf.where(best.found[:, 0], best.scores[:, 0], 0.0)
    probs, length = tf.exp(log_probs), _count(real)
    occurs = (tokens[..., None] == source.ids[:, None]) & real[..., None]
    from_source = tf.reduce_any(occurs, 2)
    places = tf.cast(tf.range(tf.shape(shares)[1]), tf.float32)
    source_words = padded(source.tokens.words)
    has_letters = tf.strings.regex_full_match(source_words, r"\pL[\pL\pM]*")
    familiarity = mean_over_steps(tf.cast(source.ids < known_ids, tf.float32), has_letters)

    # ROUGE ignores punctuation, and so do these.
    is_word = tf.strings.regex_full_match(written.tokens[:, 0], WORD)
    shares = tf.where(tf.strings.regex_full_match(source_words, WORD), shares, 0.0)
    words, wanted = tf.maximum(_count(is_word), 1), tf.reduce_sum(shares, 1)
    lacking = tf.where(tf.reduce_any(occurs, 1), 0.0, shares)
    selected = tf.reduce_sum(tf.cast(occurs, tf.float32) * shares[:, None], 2)  # each token's chance of being right
    chances = tf.where(from_source, selected, probs)
    signs = [
        # How sure the decoder was.
        tf.exp(score),
        -tf.math.log1p(-score),
        score / (length + 1),
        tf.exp(score - tf.reduce_sum(log_probs, 1)),  # of ending there
        probs[:, 0],
        mean_over_steps(probs, real),
        tf.reduce_min(probs, 1),
        mean_over_steps(tf.reduce_max(attention, 2), real),
        # How much it copied, and from where.
        mean_over_steps(tf.cast(written.spans[:, 0, :, 0] >= 0, tf.float32), real),
        mean_over_steps(tf.cast(from_source, tf.float32), real),
        _count(tf.reduce_any(occurs[:, 1:, 1:] & occurs[:, :-1, :-1], 2)) / tf.maximum(length, 1),
        mean_over_steps(tf.math.log1p(tf.reduce_sum(attention * places, 2)), real),
        # What the content selector expects: two estimates of F1, three of precision, and the greatest omission.
        2 * (wanted - tf.reduce_sum(lacking, 1)) / (words + 1.3 * wanted + 1),
        2 * words * mean_over_steps(chances, is_word) / (words + wanted + 1.5),
        mean_over_steps(selected, is_word),
        mean_over_steps(chances, is_word),
        mean_over_steps(selected * probs, is_word),
        tf.reduce_max(lacking, 1),
        tf.math.log1p(wanted),
        # What the summary and the text are like.
        1 / words,
        words / tf.maximum(length, 1),
        tf.math.log1p(length),
        tf.math.log1p(_count(in_source)),
        familiarity,
    ]
    return Evidence(tf.stack(signs, 1), familiarity)


def _count(mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.float32), 1)
