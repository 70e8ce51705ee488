"""Passages, and the choice among them, against plain Python."""

import random
from itertools import groupby

import numpy as np
import pytest
import tensorflow as tf

from pgn_tf.text import passages
from pgn_tf.text.passages import Passages
from pgn_tf.text.ranker import BUCKETS, EXTRA_LENGTH, HASHES, SIZES, Ranker
from pgn_tf.text.reader import best_passages
from pgn_tf.text.tokenizer import Tokenizer


def split(*texts):
    tokens = Tokenizer()(tf.constant(texts), 10_000)
    numbers = iter(np.cumsum(Passages.of(tokens, tf.constant(texts)).starts))
    found = []
    for text, starts, ends in zip(texts, tokens.starts.to_list(), tokens.ends.to_list(), strict=True):
        groups = [list(spans) for _, spans in groupby(zip(starts, ends, strict=True), lambda _: next(numbers))]
        found.append([text[spans[0][0] : spans[-1][1]] for spans in groups])
    return found


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. I. Varga paid $1.50, as Lee et al. (2010) note.", 'She said "It is\nwrapped."', "Really?!", "Yes"],
        ["今天下雨。", "他说：“明天不下雨！”", "版本是3.5。"],
        ["it was late .", "they left ."],
    ],
)
def test_sentences_are_passages(sentences):
    assert split(("" if "。" in sentences[0] else " ").join(sentences)) == [sentences]


def test_a_lost_space_hides_no_sentence():
    assert split("It uses System.Console for words.The rest") == [["It uses System.Console for words.", "The rest"]]


def test_without_full_stops_lines_are_passages_and_then_stretches():
    lines = [f"Ann: 中 this is turn {word}" for word in "abcdefghijklmnopqrst"]
    by_line, by_length, empty = split("\r\n".join(lines), "word " * 130, " ")
    assert (by_line, [len(passage.split()) for passage in by_length], empty) == (lines, [40, 40, 40, 10], [])


def test_no_passage_starts_inside_a_number_or_a_negation(monkeypatch):
    monkeypatch.setattr(passages, "LONGEST_SENTENCE", 2)
    monkeypatch.setattr(passages, "STRETCH", 1)
    (found,) = split("so we paid US$ 5 million then but did not sign the deal")
    assert found == ["so", "we", "paid US$ 5 million then", "but", "did not sign the deal"]


def test_the_best_passages_fill_the_window_in_their_order_whatever_the_batch():
    generator, words, window = random.Random(0), [f"w{letter}" for letter in "abcdefghijklmnop"], 30
    weights, worth = np.zeros(sum(SIZES), np.float32), {word: generator.random() for word in words}
    weights[tf.strings.to_hash_bucket_fast(words, HASHES).numpy() % BUCKETS] = list(worth.values())
    documents = [
        [[*generator.choices(words, k=generator.randint(1, 9)), "."] for _ in range(count)] for count in (40, 0, 2, 15)
    ]

    def expected(document):
        scores = [sum(worth.get(word, 0) for word in passage) / (len(passage) + EXTRA_LENGTH) for passage in document]
        order = sorted(range(len(document)), key=lambda index: -scores[index])
        kept = [
            i for i, size in zip(order, np.cumsum([len(document[i]) for i in order]), strict=True) if size <= window
        ]
        return [word for index in sorted(kept) for word in document[index]]

    texts = [" ".join(word for passage in document for word in passage) for document in documents]
    ranker = Ranker.from_text(Ranker(weights, np.zeros(BUCKETS, np.uint8)).to_text())
    tokens, *_ = best_passages(tf.constant(texts), Tokenizer(), ranker, window)
    spans = zip(texts, tokens.starts.to_list(), tokens.ends.to_list(), strict=True)
    assert [[text[a:b] for a, b in zip(*row, strict=True)] for text, *row in spans] == list(map(expected, documents))


def test_features_and_units_do_not_reach_into_the_next_text():
    generator = np.random.default_rng(0)
    ranker = Ranker(
        generator.normal(size=sum(SIZES)).astype(np.float32), generator.integers(8, size=BUCKETS, dtype="u1")
    )
    texts = ["A b. C d a. E f. We do not", "agree. Call 555", "0137 now. B a. G h. I j k. L m."]

    def read(batch):
        tokens, standing, units, _ = best_passages(tf.constant(batch), Tokenizer(), ranker, 8)
        rows = zip(
            tokens.starts.to_list(), tokens.starts.with_values(standing).to_list(), units.length.numpy(), strict=True
        )
        return [(starts, standings, lengths[: len(starts)].tolist()) for starts, standings, lengths in rows]

    assert read(texts) == [row for text in texts for row in read([text])]
