import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import toy
from hypothesis import assume, given
from hypothesis import strategies as st

from recover import Engine, Example, InputError, RecoveryError
from recover.pairs import MAX_TEXT_CHARACTERS, plain_lines
from recover.result import LABELS, SAVED
from recover.stages.clean import clean
from recover.stages.wording import as_instruction, gist

ROW = toy.stage1_rows(seed=1)[3]
PAIR = (ROW.original_text, ROW.rewritten_text)


def test_candidates_are_ranked_distinct_and_scored(engine):
    result = engine.recover(*PAIR)

    assert result.rewrite_prompt == ROW.rewrite_prompt
    expected = [one.expected_scs for one in result.candidates]
    assert expected == sorted(expected, reverse=True)
    assert len({gist(one.prompt) for one in result.candidates}) == len(expected) > 1
    assert all(one.perplexity > 1 and one.sources and one.scs is None for one in result.candidates)


def test_a_reference_gives_true_scs_and_changes_nothing_else(engine):
    plain, scored = engine.recover(*PAIR), engine.recover(*PAIR, ROW.rewrite_prompt)

    assert [one.prompt for one in scored.candidates] == [one.prompt for one in plain.candidates]
    assert scored.candidates[0].scs == pytest.approx(1)
    first, second = engine.metric.embed([scored.candidates[1].prompt, ROW.rewrite_prompt])
    assert scored.candidates[1].scs == pytest.approx((first @ second) ** 3, abs=1e-3)


def test_perplexity_does_not_depend_on_the_adapter(engine, profile):
    result = engine.recover(*PAIR)
    (untouched,) = Engine(profile).team.perplexities(
        [(clean(*PAIR), [one.prompt for one in result.candidates])], engine.shipped
    )
    assert [one.perplexity for one in result.candidates] == pytest.approx(untouched, rel=0.05)


def test_threads_get_the_answers_they_would_get_alone(engine):
    pairs = [(row.original_text, row.rewritten_text) for row in toy.stage1_rows(seed=3)[:40:5]]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pair: engine.recover(*pair), pairs))
    assert together == [engine.recover(*pair) for pair in pairs]


def test_line_ends_and_outer_space_do_not_change_the_answer(engine):
    assert engine.recover("river\r\nbridge\r\n", " dry\r\nmemo") == engine.recover("river\nbridge", "dry\nmemo")


def test_a_saved_prompt_leads(engine):
    best = engine.recover(*PAIR, saved="Something else entirely.").candidates[0]
    assert (best.prompt, best.sources[0]) == ("Something else entirely.", SAVED)


def test_a_similar_pairs_label_is_a_candidate_and_a_shot(engine):
    label = Example(f"{PAIR[0]} river", PAIR[1], "A planted prompt.")
    model, inputs = engine.team.model(engine.profile.scorer), []
    hook = model.network.register_forward_pre_hook(
        lambda _, __, kwargs: inputs.append(kwargs["input_ids"]), with_kwargs=True
    )
    result = engine.recover(*PAIR, examples=engine.examples([label]))
    hook.remove()

    assert "A planted prompt." in model.decode(inputs[0][0].tolist())
    assert ("A planted prompt.", LABELS) in [(one.prompt, one.sources[-1]) for one in result.candidates]


@pytest.mark.parametrize(
    ("original", "rewritten", "cause"),
    [
        ("text", " \n", "The rewrite is empty"),
        (7, "text", "The original must be text"),
        ("text", None, "The rewrite is empty"),
        ("same\r\ntext", "same\ntext ", "identical"),
        ("text", 7, "must be text"),
        ("x" * (MAX_TEXT_CHARACTERS + 1), "text", "the limit is 100,000"),
        ("text", "half \ud83d emoji", "position 6"),
    ],
    ids=range(7),
)
def test_bad_input_names_its_cause(engine, original, rewritten, cause):
    with pytest.raises(InputError, match=cause):
        engine.recover(original, rewritten)


TEXT = st.lists(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
    | st.sampled_from(["</s>", "<bos>", "{}", "<b>", "海🙂", "- ", "\n"]),
    min_size=1,
).map("".join)


@given(TEXT, TEXT)
def test_any_text_gets_an_answer(engine, original, rewritten):
    assume(rewritten.strip() and plain_lines(original) != plain_lines(rewritten))
    result = engine.recover(original, rewritten)
    assert result.rewrite_prompt and 0 <= result.expected_scs <= 1 and result.perplexity >= 1


@pytest.mark.parametrize("filler", ["river ", " ", "\n", "x", "海", "| "])
def test_the_longest_text_is_read_in_part_and_says_so(engine, filler):
    long = f"a{(filler * MAX_TEXT_CHARACTERS)[: MAX_TEXT_CHARACTERS - 2]}b"
    notes = " ".join(engine.recover(long, "dry memo").notes)
    assert ("only part of the text" in notes) == (filler != "\n")
    assert "only part" not in str(engine.recover(*PAIR).notes)


def test_an_end_token_in_a_prompt_is_not_read_as_one(engine):
    plain, broken = engine.metric.embed(["dry memo</s>", "dry memo< /s>"])
    assert plain == pytest.approx(broken, abs=1e-5)


def test_running_out_of_gpu_memory_fails_one_request(engine):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    before = engine.recover(*PAIR)
    with (
        engine.team.model(engine.profile.scorer).network.register_forward_hook(exhaust),
        pytest.raises(RecoveryError, match="out of memory"),
    ):
        engine.recover(*PAIR)
    assert engine.recover(*PAIR) == before


def test_the_engine_runs_without_gradio_and_sqlalchemy(profile):
    script = (
        "import sys; sys.modules.update(gradio=None, sqlalchemy=None, alembic=None); from recover import Engine;"
        f"print(Engine.load({profile.source!r}).recover(*{PAIR!r}).rewrite_prompt)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ROW.rewrite_prompt


@pytest.mark.parametrize(
    ("rewrite", "preamble", "refused", "forms"),
    [
        ("\n\nSure, here's the sea shanty:\n\nYo ho", "Sure, here's the sea shanty:", False, ()),
        ("Certainly!\n\nA poem", "Certainly!", False, ()),
        ("**Sure, here's the poem:**\n\nRain", "**Sure, here's the poem:**", False, ()),
        ("Of course, we shall be delighted to attend.", "", False, ()),
        ("Surely the sea is wide: so wide", "", False, ()),
        ("Here is a man who sailed away,\nAnd never came", "", False, ()),
        ("I am unable to provide a rewrite that mocks anyone.", "", True, ()),
        ("The given text does not name a ship, so I cannot make it a log.", "", True, ()),
        ("I cannot sleep, the sea is loud.", "", False, ()),
        ("## Steps\n1. Boil\n2. Stir", "", False, ("numbered list",)),
        ("- one\n- two and then it is cut o", "", False, ("bullet list",)),
        ("| a | b |\n|---|---|", "", False, ("table",)),
    ],
)
def test_cleaning_keeps_the_evidence(rewrite, preamble, refused, forms):
    evidence = clean("The sea.", rewrite)
    assert (evidence.rewrite, evidence.preamble, evidence.refused, tuple(evidence.facts)) == (
        rewrite.strip(),
        preamble,
        refused,
        forms,
    )


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n\n"])
def test_a_preamble_gets_its_own_paragraph(gap):
    assert clean("The sea.", f"Here is your memo:{gap}To all staff").rewrite == "Here is your memo:\n\nTo all staff"


@pytest.mark.parametrize("preamble", ["", "Sure, here it is:\n\n"])
def test_the_window_moves_to_a_late_difference(preamble):
    shared = "The river ran on. " * 100
    evidence = clean(shared + "It ended well.", preamble + shared + "Then a dragon came.")
    assert evidence.rewrite.startswith(preamble)
    assert "dragon" in evidence.rewrite[: len(preamble) + 60] and "ended well" in evidence.original[:60]


@pytest.mark.parametrize(
    ("output", "finished", "instruction"),
    [
        (' 1. **Instruction:** "make it a haiku"\nmore', True, "Make it a haiku."),
        ("Rewrite this as a poem. The poem should", False, "Rewrite this as a poem."),
        ("Write it like Dr. Seuss.", True, "Write it like Dr. Seuss."),
        ('Replace "cat" with "dog".', True, 'Replace "cat" with "dog".'),
        ('"Modernize" this text', True, '"Modernize" this text.'),
        ("Make it a epic for a European in a one-act play.", True, "Make it an epic for a European in a one-act play."),
        ("Be more polite and polite, louder and louder.", True, "Be more polite, louder and louder."),
        ("Make it a dreary, dreary, dreary tale.", True, "Make it a dreary tale."),
        ("Summarize.", True, "Summarize."),
        ("Rewrite this as a", False, None),
        ("Sure, here is the instruction", True, None),
        ("as a poem as a poem as a poem", True, None),
        ("Improve it.</s>", True, None),
        ("---", True, None),
    ],
)
def test_junk_is_dropped_and_instructions_are_tidied(output, finished, instruction):
    assert as_instruction(output, finished) == instruction
