"""What is read from the texts before any model: facts of the difference, passages of long texts, and doubts."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recover.stages import doubts
from recover.stages.clean import clean
from recover.stages.facts import is_code
from recover.stages.head import Head, fit_head
from recover.stages.passages import MOST_PASSAGES, passages

ENGLISH = "The bakery on the corner opens at seven, and the bread is usually gone before the school bell rings."
SPANISH = "La panadería de la esquina abre a las siete, y el pan suele acabarse antes de que suene la campana."
CODE = "def total(prices):\n    result = 0\n    for price in prices:\n        result += price\n    return result"


@pytest.mark.parametrize(
    ("original", "rewrite", "facts"),
    [
        (ENGLISH, SPANISH, ["in Spanish"]),
        (SPANISH, ENGLISH, ["from Spanish"]),
        ("", SPANISH, ["in Spanish"]),
        (ENGLISH * 9, (ENGLISH * 9).replace("bread", "cake"), ["only bread → cake"]),
        (ENGLISH, ENGLISH.replace("opens", "opened").replace(" is ", " was "), ["opens → opened; is → was"]),
        (ENGLISH, "At seven the bakery opens.", ["shorter"]),
        (ENGLISH, "Arr, the grub be gone by dawn, matey!", []),
        ("Ok, merci.", SPANISH, []),
        (ENGLISH, f"- {ENGLISH}", ["only - → '-'"]),
        (CODE, "function total(prices) {\n  return prices.reduce((a, b) => a + b, 0);\n}", []),
    ],
    ids=range(10),
)
def test_the_facts_of_a_difference(original, rewrite, facts):
    assert clean(original, rewrite).facts == facts


def test_code_is_known_and_keeps_its_indentation():
    assert is_code(CODE) and not is_code(ENGLISH) and not is_code("The night is long;\nThe stars are few;\nI sing.")
    assert clean(CODE, CODE.replace("prices)", "prices: list)")).original == CODE


def sentences(count, seed=0):
    draw, words = random.Random(seed), ENGLISH.lower().strip(".").split()
    return [f"Note {seed}x{number} {' '.join(draw.choices(words, k=8))}." for number in range(count)]


@given(st.integers(0, 999), st.booleans())
def test_one_changed_sentence_is_found_wherever_it_lies(place, with_a_typo_first):
    old = sentences(1000)
    new = [*old[:place], "Arr, hoist the black flag and pass me that barrel of rum, ye scurvy dogs!", *old[place + 1 :]]
    if with_a_typo_first and place:
        new[0] = new[0].replace("Note", "Nota")

    found = passages(clean(" ".join(old), "Sure, here it is:\n\n" + " ".join(new)))

    main = max(found, key=lambda one: one.weight).evidence
    assert sum(one.weight for one in found) == 1 and main.preamble
    assert "hoist" in main.rewrite[:350] and f"0x{place} " in main.original[:350]


def test_a_whole_rewrite_is_read_in_aligned_passages_from_start_to_end():
    found = passages(clean(" ".join(sentences(1000)), " ".join(sentences(1000, seed=1)).upper()))
    starts = [[int(text.split()[1][2:]) for text in (one.evidence.original, one.evidence.rewrite)] for one in found]
    assert len(starts) == MOST_PASSAGES and starts[0] == [0, 0] and starts[-1][0] > 900
    assert all(abs(old - new) <= 1 for old, new in starts)


@pytest.mark.parametrize("change", [lambda old: old[:-30], lambda old: old[30:], lambda old: ["Short."]], ids=range(3))
def test_a_cut_is_read_too(change):
    (one,) = passages(clean(" ".join(sentences(200)), " ".join(change(sentences(200)))))
    assert one.evidence.body and len(one.evidence.original) > len(one.evidence.body)


def test_every_passage_of_an_expansion_has_the_whole_original():
    assert [one.evidence.original for one in passages(clean("Cats purr.", " ".join(sentences(300))))] == [
        "Cats purr."
    ] * 4


def pair_vector(cosine, forwardness):
    """With `HEAD`."""
    rewrite = np.array([1.0, 0, 0])
    return np.concatenate([rewrite, [cosine, -forwardness, 0]])


HEAD = Head(np.zeros((6, 3)), np.zeros(3), np.array([0, 1.0, 0]))
OTHER = "Quarterly revenue exceeded forecasts, driven by strong demand overseas."


@pytest.mark.parametrize(
    ("original", "rewrite", "cosine", "forwardness", "doubt"),
    [
        (ENGLISH, "Arr, the bakery be plundered!", 0.85, 1, None),
        (ENGLISH, "I cannot provide that rewrite.", 0.6, 1, doubts.REFUSAL),
        (ENGLISH, OTHER, 0.6, 1, doubts.UNRELATED),
        (ENGLISH, OTHER, 0.9, 1, None),
        (ENGLISH, SPANISH, 0.6, -1, None),
        ("Arr, the bakery be plundered!", ENGLISH, 0.85, -1, doubts.SWAPPED),
        ("Sure, here's the shanty:\n\nYo ho, the bakery", ENGLISH, 0.85, 1, doubts.SWAPPED),
        (ENGLISH, ENGLISH.replace("bread", "cake"), 0.95, -1, None),
        ("", OTHER, 0.6, -1, None),
    ],
    ids=range(9),
)
def test_doubts(original, rewrite, cosine, forwardness, doubt):
    assert doubts.doubt(clean(original, rewrite), pair_vector(cosine, forwardness), HEAD) == doubt


def test_the_head_learns_which_way_rewrites_go():
    draw = np.random.default_rng(0)
    originals = draw.normal(size=(200, 8))
    rewrites = originals + draw.normal(0, 0.1, (200, 8)) + np.eye(8)[0]
    head = fit_head(np.hstack([rewrites, originals]), originals)
    assert head.forwardness(np.hstack([rewrites[0], originals[0]])) > 0.5
    assert head.forwardness(np.hstack([originals[0], rewrites[0]])) < -0.5


@pytest.mark.parametrize(("axes", "misfits"), [([0], []), ([0, 0, 0], []), ([0, 1, 0], [1]), ([0, 1], [0, 1])])
def test_misfits(axes, misfits):
    assert doubts.misfits(np.eye(2)[axes]) == misfits
