"""The longest common subsequences behind summary-level ROUGE-L.

A table of every pair of words would take minutes on long texts. Here each word of the reference is one bit of a Python
integer, so one step of arithmetic fills a whole column of that table (Crochemore et al., 2001), for every sentence.
"""

from collections import Counter, defaultdict
from itertools import chain

Sentences = list[list[str]]

MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def common_words(summary: Sentences, reference: Sentences) -> int:
    """How many of the reference's words lie on a longest common subsequence of two sentences, as rouge-score counts."""
    # A spare bit before each sentence keeps a carry from reaching the next one.
    places: defaultdict[str, int] = defaultdict(int)
    starts = ends = width = 0
    for sentence in reference:
        starts |= 1 << width
        for word in sentence:
            width += 1
            places[word] |= 1 << width
        ends |= 1 << width
        width += 1
    all_words, size = (1 << width) - 1 - starts, width // 8 + 1

    def mirrored(bits: int) -> int:
        """Carries only run upwards, so the way back through the table needs the bits in the other order."""
        return int.from_bytes(bits.to_bytes(size, "little").translate(MIRRORED_BYTES), "big")

    mirrored_places = {word: mirrored(places[word]) for word in places.keys() & chain(*summary)}
    mirrored_ends, used = mirrored(ends), 0
    for sentence in summary:
        # A zero bit in `level` marks a reference word at which the subsequence gets longer.
        level, columns = all_words, []
        for word in sentence:
            matches = places.get(word, 0)
            level = ((level + (level & matches)) | (level & ~matches)) & all_words
            columns.append((mirrored(matches | all_words & ~level | starts), mirrored_places.get(word, 0)))
        # From each sentence's end, go back to the nearest match or rise. A match is used, and passed.
        positions = mirrored_ends
        for stops, matches in reversed(columns):
            reached = stops & ~(stops - positions)
            used |= reached & matches
            positions = reached + (reached & matches)
    in_summary = Counter(chain(*summary))
    return sum(min((used & bits).bit_count(), in_summary[word]) for word, bits in mirrored_places.items())
