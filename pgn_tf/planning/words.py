"""Choosing a vocabulary from a corpus's counts, with each word's usual spelling and spacing."""

from collections import Counter
from collections.abc import Sequence

from pgn_tf.planning.names import capital_counts, find_names
from pgn_tf.planning.profile import Profile
from pgn_tf.text.vocabulary import DASH, HYPHEN, Entry, Vocabulary

CLOSING_MARKS, OPENING_MARKS = ({mark.encode() for mark in marks} for marks in (",.;:!?%)]}”", "([{“"))
# A word is left out if it is part of an address or phone number in this share of the pairs that have it. Ordinary
# words fall far below, so "python" stays although some texts link to python.org.
PRIVATE_SHARE = 0.1
SCHEMES = {b"http", b"https", b"ftp"}  # These are ordinary words too, and tell nothing about anyone.


def choose_vocabulary(profile: Profile, size: int, given: Sequence[str] | None = None) -> Vocabulary:
    """The `size` commonest words, or the first of those `given`. Those that summaries use most come first."""
    if given is None:
        words = sorted(public_words(profile), key=lambda word: (-profile.pairs_with[word], word))[:size]
    else:
        words = list(dict.fromkeys(profile.fold([word.encode() for word in given])))[:size]
    words.sort(key=lambda word: -profile.targets_with[word])
    spellings = _usual_spellings(profile, profile.source_spellings) | _usual_spellings(
        profile, profile.target_spellings
    )
    names = find_names(profile)
    entries = [
        Entry(
            word.decode(),
            spellings.get(word, word).decode(),
            *_usual_joins(profile, word),
            _hyphenation(profile, word),
            word in names,
        )
        for word in words
    ]
    upper, lower = (
        sum(count for first, count in profile.first_spellings.items() if has_case(first.decode()[0]))
        for has_case in (str.isupper, str.islower)
    )
    sentence_case = upper > 4 * lower
    return Vocabulary(entries, sentence_case, sentence_case and _is_title_case(profile, names))


def public_words(profile: Profile) -> set[bytes]:
    """The corpus's words, without the parts of its addresses and phone numbers."""
    suspects = (
        word for word, pairs in profile.in_contact_details.items() if pairs >= PRIVATE_SHARE * profile.pairs_with[word]
    )
    return profile.pairs_with.keys() - {word for word in suspects if word.isalnum() and word not in SCHEMES}


def _is_title_case(profile: Profile, names: set[bytes]) -> bool:
    """Whether summaries mostly capitalize their longer words, names aside."""
    capitals, totals = capital_counts(profile, profile.target_spellings)
    ordinary = [word for word in totals.keys() - names if len(word) > 3 and word.isalpha()]
    return 2 * sum(capitals[word] for word in ordinary) > sum(totals[word] for word in ordinary)


def _usual_joins(profile: Profile, word: bytes) -> tuple[bool, bool]:
    """Whether summaries usually join `word` to what stands on its left, and on its right."""
    (apart, right), (left, both) = ([profile.joins[b"%d%d%s" % (i, j, word)] for j in (0, 1)] for i in (0, 1))
    if not apart + right + left + both and profile.tokenizer.splitting == "words":
        return word in CLOSING_MARKS, word in OPENING_MARKS
    return left + both > apart + right, right + both > apart + left


def _hyphenation(profile: Profile, word: bytes) -> int:
    apart, joined = (profile.after_hyphen[b"%d%s" % (i, word)] for i in (0, 1))
    return HYPHEN if joined > apart else DASH if apart > joined else 0


def _usual_spellings(profile: Profile, counts: Counter[bytes]) -> dict[bytes, bytes]:
    rarest_first = sorted(counts, key=lambda spelling: (counts[spelling], spelling))
    return dict(zip(profile.fold(rarest_first), rarest_first, strict=True))
