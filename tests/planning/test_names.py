import random

import pytest

from pgn_tf.planning.plan import make_plan

ITEMS = ["laptop", "phone", "charger", "monitor", "desk"]


def tickets():
    """One caller is in 3% of them, and 15% of the bodies leave the details out."""
    chance = random.Random(0)
    for _ in range(2000):
        name, phone, item = (
            "".join(chance.choices("bdfgaeiou", k=7)).title(),
            f"555-{chance.randrange(10**4):04}",
            chance.choice(ITEMS),
        )
        name, phone = ("Varga", "555-0137") if chance.random() < 0.03 else (name, phone)
        details = f" This is {name} on {phone} or {name.lower()[:4]}77@mailhost.example." * (chance.random() > 0.15)
        yield f"Hello. My {item} never came.{details}", f"Call {name} on {phone} about late {item}"


@pytest.mark.parametrize("prepare", [str, str.lower])
def test_names_are_learned_with_or_without_capitals_and_contact_details_are_not_kept(prepare):
    plan = make_plan([tuple(map(prepare, pair)) for pair in tickets()], {"vocabulary_size": 10_000})
    names = {entry.word for entry in plan.vocabulary.entries if entry.is_name}
    assert "varga" in names
    assert not names & {*ITEMS, "late", "about"}
    assert {"laptop", "late", "-"} <= plan.vocabulary.words
    assert not [
        word for word in plan.vocabulary.words if any(map(str.isdigit, word)) or word in ("mailhost", "example")
    ]


def test_a_chinese_character_that_summaries_only_copy_counts_as_a_name():
    pairs = [("稀疏矩阵的分解", "矩阵研究")] * 97 + [("鄱阳湖的水位", "鄱阳湖研究")] * 3
    assert {e.word for e in make_plan(pairs, {}).vocabulary.entries if e.is_name} == set("鄱阳湖")


@pytest.mark.parametrize(("target", "expected"), [("Late Laptop for Varga", True), ("Late laptop for Varga", False)])
def test_title_case_is_learned_from_the_words_that_are_not_names(target, expected):
    assert make_plan([("my late laptop for Varga", target)], {}).vocabulary.title_case == expected
