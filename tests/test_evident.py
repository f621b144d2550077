"""Edits that the difference shows by itself."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recover.result import EVIDENT
from recover.stages.evident import evident_edit

PYTHON = "def half(total):\n    result = total // 2\n    return result"
JAVA = "int half(int total) {\n    return total / 2;\n}"
MINE = "I keep my bicycle in the shed, and I oil the chain before the winter comes."
PAST = "The guard opened the gate and was glad that the night buses arrived on time."
PRESENT = "The guard opens the gate and is glad that the night buses arrive on time."
CATS = "A cat sat by the door. Cats like doors, and this cat's patience had no end."
OWLS = "An owl sat by the door. Owls like doors, and this owl's patience had no end."


@pytest.mark.parametrize(
    ("original", "rewrite", "edit"),
    [
        (MINE, MINE.replace("I ", "you ").replace("my", "your"), "Rewrite this in the second person."),
        (MINE.replace("I ", "you ").replace("my", "your"), MINE, "Rewrite this in the first person."),
        (MINE, MINE.replace("I ", "we ").replace("my", "our"), "Rewrite this in the first person plural."),
        (
            MINE,
            "Ines keeps her bicycle in the shed, and she oils the chain before the winter comes.",
            "Rewrite this in the third person.",
        ),
        (PAST, PRESENT, "Rewrite this in the present tense."),
        (PRESENT, PAST, "Rewrite this in the past tense."),
        (
            PRESENT,
            PRESENT.replace("opens", "will open").replace(" is ", " will be "),
            "Rewrite this in the future tense.",
        ),
        (CATS, OWLS, 'Replace "cat" with "owl".'),
        (PYTHON, PYTHON.replace("result", "share"), 'Replace "result" with "share".'),
        ("its late isnt it", "It's late, isn't it?", "Fix the punctuation and capitalization."),
        (MINE, MINE.upper(), "Convert this to upper case."),
        (PYTHON, PYTHON.replace(":\n", ':\n    """Rounds down."""\n'), "Add docstrings to this code."),
        (PYTHON, PYTHON.replace("// 2", "// 2  # Rounds down."), "Add comments to this code."),
        (JAVA, f"```java\n/**\n * Rounds down.\n */\n{JAVA}\n```\nEnjoy!", "Add documentation comments to this code."),
    ],
)
def test_an_edit_is_named_with_its_direction(original, rewrite, edit):
    assert evident_edit(original, rewrite) == edit


@pytest.mark.parametrize(
    ("original", "rewrite"),
    [
        ("", MINE),
        ("Can you send the file? Can you book a room?", "Could you send the file? Could you book a room?"),
        ("She went home early and she ate her soup.", "She did not go home early and she did not eat her soup."),
        (
            "Yesterday I walk to the mill and cook a meal there.",
            "Yesterday I walked to the mill and cooked a meal there.",
        ),
        ("The twins lost there keys and there coats.", "The twins lost their keys and their coats."),
        ("We recieve mail, and they recieve parcels.", "We receive mail, and they receive parcels."),
        ("The shop won't open today and the bus won't run.", "The shop will not open today and the bus will not run."),
        ("name age city", "name,age,city"),
        ("Der Zug ist voll und die Fahrt ist lang und teuer.", "Der Zug war voll und die Fahrt war lang und teuer."),
        (PYTHON, PYTHON.replace("    return", "# Mended.\nreturn")),
        (MINE, "Lo, my steed of steel doth slumber, and I anoint its chain ere frost."),
        (MINE, MINE.replace("shed", "garage")),
        (MINE, MINE.replace(", ", ",\n")),
        (MINE, MINE.title()),
        (PAST, PAST.replace("opened", "unlocked").replace("arrived", "appeared")),
        (CATS, OWLS.replace("patience", "hunger")),
        (PYTHON, PYTHON.replace("// 2", "// 3")),
        (JAVA, f"#include <math.h>\n{JAVA}"),
        (JAVA, "// Faster.\n" + JAVA.replace("/ 2", ">> 1")),
    ],
)
def test_any_other_change_is_left_to_the_models(original, rewrite):
    assert evident_edit(original, rewrite) is None


_TEXTS = st.lists(
    st.sampled_from([*f"{MINE} {PAST} {CATS} you owl will ( \\ \" ' /* ``` # ;".split(), "\n"]), max_size=12
)


@given(_TEXTS, _TEXTS, _TEXTS)
def test_an_edit_is_one_short_line_and_no_change_is_no_edit(shared, old, new):
    original, rewrite = (" ".join((shared + own) * 2) for own in (old, new))
    edit = evident_edit(original, rewrite) or ""

    assert len(edit) < 100 and "\n" not in edit
    assert evident_edit(original, original) is None


def test_an_evident_edit_is_among_the_candidates(engine):
    found = {one.prompt: one.sources for one in engine.recover(CATS, OWLS).candidates}

    assert EVIDENT in found['Replace "cat" with "owl".']
