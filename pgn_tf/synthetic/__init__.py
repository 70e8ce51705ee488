"""Made-up pairs whose summaries need names that no vocabulary holds. The demo, the notebooks and the tests use them."""

import random

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
EVENTS = [
    ("{person} was hired by {firm} to run its office in {place}.", "{firm} hires {person}"),
    ("{firm} opened a factory in {place}, according to {person}.", "{firm} expands to {place}"),
    ("After {number} years at {firm}, {person} has decided to retire.", "{person} leaves {firm}"),
    ("{person} said that {firm} sold {number} machines in {place}.", "{firm} reports {number} sales"),
    ("A storm hit {place}, and {firm} had to close {number} shops.", "{firm} shuts {number} shops in {place}"),
]
ASIDES = [
    "The weather in {place} stayed mild.",
    "{person} could not be reached for comment.",
    "Shares of {firm} did not move.",
    "More details will follow in {number} days.",
]


def synthetic_pairs(count: int, seed: int = 0) -> list[tuple[str, str]]:
    """Short news items and their headlines. Names are drawn afresh each time, so a model has to copy them."""
    chance = random.Random(seed)

    def name() -> str:
        return "".join(chance.choices(SYLLABLES, k=4)).capitalize()

    def facts() -> dict[str, object]:
        return {"person": name(), "firm": name(), "place": name(), "number": chance.randrange(2, 10_000)}

    def pair() -> tuple[str, str]:
        (event, headline), own = chance.choice(EVENTS), facts()
        sentences = [aside.format(**facts()) for aside in chance.sample(ASIDES, chance.randrange(3))]
        sentences.insert(chance.randint(0, len(sentences)), event.format(**own))
        return " ".join(sentences), headline.format(**own)

    return [pair() for _ in range(count)]
