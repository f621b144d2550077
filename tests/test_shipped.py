"""What ships: the data, and the `small` version on the real pretrained models, which are downloaded."""

import json

import pytest

from recover import Engine
from recover.evaluation.evaluate import CONSTANTS
from recover.profile import load_profile
from recover.stage1_data import read_instructions, read_triples
from recover.training.stage1 import stage1_split
from recover.version import Version
from ui.pages.components import STATIC

SMALL = load_profile("small")
EXAMPLES = {example["name"]: example for example in json.loads((STATIC / "examples.json").read_bytes())}


def test_the_data_is_broad_and_small():
    instructions = read_instructions(SMALL.data)
    assert len(instructions) >= 5000 and len(read_triples(SMALL.data)) >= 4000
    assert not set(CONSTANTS) & set(instructions)
    assert sum(path.stat().st_size for folder in (SMALL.data, SMALL.version) for path in folder.rglob("*.*")) < 30e6


def test_the_version_was_trained_on_this_data_and_not_on_its_held_out_rows():
    version, data = Version.load(SMALL.version), stage1_split(SMALL)
    assert version.trained_pairs == {row.key for row in data.train}
    assert set(version.bank.prompts) <= set(read_instructions(SMALL.data))
    assert not {row.rewrite_prompt for row in data.validation} & set(version.bank.prompts)


@pytest.fixture(scope="module")
def small():
    return Engine.load("small")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Office notice", ["pirate"]),
        ("Blunt email", ["polite", "formal", "courteous"]),
        ("Local news", ["noir", "detective", "gumshoe", "private eye"]),
    ],
)
def test_the_examples_get_sensible_answers(small, name, words):
    example = EXAMPLES[name]
    best = " ".join(one.prompt for one in small.recover(example["original"], example["rewritten"]).candidates[:3])
    assert any(word in best.lower() for word in words)


def test_a_preamble_that_runs_into_the_text_is_used_as_a_clue(small):
    result = small.recover("The shop shuts at five.", "Here is your ransom note: We shut the shop at five.")
    assert "ransom note" in result.rewrite_prompt
