"""Finding the units of a source: runs of tokens, such as "$12,345.67" or "does not support", that must stay whole."""

from typing import NamedTuple, Self

import tensorflow as tf

from pgn_tf.text import patterns
from pgn_tf.text.arrays import from_next, last_of_run, latest
from pgn_tf.text.matching import PlainText
from pgn_tf.text.tokenizer import Tokens

NUMBER_TOKEN = rf"(?s:.*\p{{N}}.*)|[{patterns.NUMERALS}]|(?i:{patterns.NUMBER_WORD})"
NEGATION_REACH = 12  # the most tokens that a negation covers, if its clause does not end sooner


class Units(NamedTuple):
    """Each field is [batch, source]."""

    length: tf.Tensor  # how many tokens must be written to finish the unit from this one on; 1 outside a unit
    inner: tf.Tensor  # the token belongs to the one before it, so a copy cannot begin here
    negation: tf.Tensor  # where the negation that covers this token starts, or -1
    literal: tf.Tensor  # the token is part of a number or an address
    address: tf.Tensor  # the token is part of an address

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        text = PlainText.of(tokens)
        in_address = text.linked(patterns.ADDRESS)
        in_literal = in_address | text.linked(patterns.AMOUNT)
        in_literal |= text.linked("|".join([patterns.DATE, patterns.PHONE, patterns.SPELLED_NUMBER]))
        in_negation = _without_false_negations(text).linked(patterns.NEGATION)
        inner = in_literal | in_negation | text.linked(patterns.NEGATED_WORD)
        # An initial needs its surname, but the surname can stand alone. In "C. The" the full stop ends a sentence.
        after_abbreviation = text.masked(rf"\.( {patterns.SENTENCE_OPENER} )", r";\1").linked(patterns.ABBREVIATION)
        return cls(
            length=1 + last_of_run(~inner & ~after_abbreviation) - tf.range(tf.shape(inner)[1]),
            inner=inner,
            negation=_negation_starts(text, in_negation, inner),
            literal=in_literal | from_next(in_literal) | text.tokens_like(NUMBER_TOKEN),
            address=in_address | from_next(in_address),
        )


def contact_details(tokens: Tokens) -> tf.Tensor:
    """[batch, longest row]: whether each token is part of an address or a phone number."""
    text = PlainText.of(tokens)
    linked = text.linked(f"{patterns.ADDRESS}|{patterns.PHONE}")
    return linked | from_next(linked) | text.tokens_like(r".*\d{7}.*")


def _without_false_negations(text: PlainText) -> PlainText:
    text = text.masked(patterns.NOT_NEGATING_AFTER, r"___\1")
    for character, followers in patterns.NOT_NEGATING_CHINESE.items():
        text = text.masked(f"{character}([{followers}])", r"___\1")
    return text


def _negation_starts(text: PlainText, in_negation: tf.Tensor, inner: tf.Tensor) -> tf.Tensor:
    start = latest(from_next(in_negation) & ~in_negation & ~inner)
    ends_clause = text.tokens_like(f"{patterns.CLAUSE_END}|(?i:{patterns.CLAUSE_OPENER})") & ~inner
    covered = (start > latest(ends_clause)) & (tf.range(tf.shape(inner)[1]) - start < NEGATION_REACH)
    return tf.where(covered, start, -1)
