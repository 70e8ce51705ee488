import gzip
import json
import random
import unicodedata

import numpy as np
import tensorflow as tf
import tensorflow_text

from pgn_tf.text.folding import INVISIBLE, fold
from pgn_tf.text.tokenizer import Tokenizer

IOTA_SUBSCRIPT = "\u0345"  # Unicode's own definitions disagree about this Greek accent when another follows it.


def python_fold(word):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", INVISIBLE.sub("", word)).casefold())


def ours(words):
    return [
        word.decode() for word in fold(tf.constant(np.array([w.encode() for w in words], object), tf.string)).numpy()
    ]


def assert_same_words_as_python(words):
    assert ours(words) == [unicodedata.normalize("NFD", python_fold(word)) for word in words]


def test_spellings_of_one_word_fold_alike():
    groups = [["ＧＰＵ", "gpu"], ["ﬁle", "FILE"], ["Straße", "STRASSE", "STRAẞE"], ["café", "CAFE\u0301"], ["cafe"]]
    groups += [
        ["ệ", "e\u0302\u0323", "e\u0323\u0302"],
        ["한", "\u1112\u1161\u11ab"],
        ["ｶﾞ", "ガ"],
        ["co\u00adop", "coop"],
    ]
    folded = [set(ours(group)) for group in groups]
    assert [len(forms) for forms in folded] == [1] * len(groups)
    assert len(set.union(*folded)) == len(groups)
    assert ours([]) == []


def test_every_character_folds_as_in_python():
    assert_same_words_as_python([chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000])


def test_random_words_fold_as_in_python():
    chance, characters = random.Random(0), [chr(code) for code in (*range(0xD800), *range(0xF900, 0x10000))]
    characters = [c for c in characters if IOTA_SUBSCRIPT not in unicodedata.normalize("NFKD", c)]
    accents = [c for c in characters if unicodedata.combining(c)]
    changing = [c for c in characters if python_fold(c) != c or unicodedata.decomposition(c)]
    pools = [characters, accents, changing, "aAeEsSß\u00ad"]
    assert_same_words_as_python(
        ["".join(chance.choice(chance.choice(pools)) for _ in range(chance.randrange(7))) for _ in range(20_000)]
    )


def test_stored_models_find_the_words_that_icu_gave_them():
    """Format version 1 folded with ICU, whose tables are older than Python's."""
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    words = [c for c in characters if unicodedata.ucd_3_2_0.category(c) != "Cn" or INVISIBLE.match(c)]
    by_icu = tensorflow_text.case_fold_utf8(np.array([word.encode() for word in words], object)).numpy()
    assert ours(words) == [unicodedata.normalize("NFD", word.decode()) for word in by_icu]


def test_every_word_of_the_corpora_folds_as_in_python(shared_data):
    chunks = set()
    for file in shared_data.glob("*/*.jsonl.gz"):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            for line in lines:
                chunks.update(json.dumps(json.loads(line), ensure_ascii=False).split())
    spellings = Tokenizer(fold_case=False)(
        np.array([c.encode(errors="replace") for c in chunks], object), 10_000
    ).spellings
    words = [word.decode() for word in set(spellings.values.numpy())]
    assert len(words) > 100_000
    assert_same_words_as_python(words)
