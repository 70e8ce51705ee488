"""Learning from a corpus which of its words are names."""

from collections import Counter

from pgn_tf.planning.profile import Profile

CAPITALIZED_SHARE = 0.6  # of a name's uses inside sentences
CASED_CORPUS_SHARE = 0.005  # A corpus with fewer capitals than this inside its sentences has been lower-cased.
# Where capitals cannot tell, a name is a rare word that summaries seldom use unless their source has it.
MOST_PAIRS_SHARE, MOST_ADDED_SHARE = 0.05, 0.3


def find_names(profile: Profile) -> set[bytes]:
    source_capitals, in_sources = capital_counts(profile, profile.mid_sentence_spellings)
    if source_capitals.total() < CASED_CORPUS_SHARE * in_sources.total():
        return {word for word in profile.targets_with if word.decode().isalpha() and _is_copied(profile, word)}

    names = {word for word, count in source_capitals.items() if count >= CAPITALIZED_SHARE * in_sources[word]}
    # Summaries may be in title case, so their capitals count only for words that no source has inside a sentence.
    target_capitals, in_targets = capital_counts(profile, profile.target_spellings + profile.first_spellings)
    names |= {word for word in target_capitals.keys() - in_sources if 2 * target_capitals[word] > in_targets[word]}
    return names | {word for word in profile.targets_with if _has_no_case(word) and _is_copied(profile, word)}


def capital_counts(profile: Profile, spellings: Counter[bytes]) -> tuple[Counter[bytes], Counter[bytes]]:
    """By word: how many of `spellings` have a capital, and how many there are."""
    capitals: Counter[bytes] = Counter()
    totals: Counter[bytes] = Counter()
    for word, (spelling, count) in zip(profile.fold(spellings), spellings.items(), strict=True):
        totals[word] += count
        if (text := spelling.decode()) != text.lower():
            capitals[word] += count
    return capitals, totals


def _has_no_case(word: bytes) -> bool:
    text = word.decode()
    return text.isalpha() and text.upper() == text.lower()


def _is_copied(profile: Profile, word: bytes) -> bool:
    is_rare = profile.pairs_with[word] <= MOST_PAIRS_SHARE * profile.pairs
    return is_rare and profile.added_by_targets[word] <= MOST_ADDED_SHARE * profile.targets_with[word]
