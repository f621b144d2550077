"""Several pairs, no original, typed prompts, replay, explanations and clusters, on tiny real models."""

import math

import pytest
import torch
import toy
from toy import BALLAD, MEMO, pairs_of
from workplace import catch_up, queue

from annotation import labels
from annotation.desk import Desk
from annotation.piles import Pile
from recover import InputError
from recover.case import MOST_PAIRS_READ, Case
from recover.result import TYPED
from recover.stages.doubts import BLIND_SCS, REFUSAL

PAIR = pairs_of(BALLAD, 1)[0]


def test_a_group_is_answered_by_its_majority_and_scored_on_every_pair_that_fits(engine):
    pairs = pairs_of(BALLAD, 3)
    result = engine.recover_group(pairs)
    alone = [engine.recover(*pair, typed=[BALLAD]) for pair in pairs]
    each = [one.perplexity for own in alone for one in own.candidates if one.prompt == BALLAD]

    assert (result.rewrite_prompt, result.misfits) == (BALLAD, [])
    assert result.perplexity == pytest.approx(math.prod(each) ** (1 / 3), rel=0.05)
    assert engine.recover_group([*pairs_of(MEMO, 1), *pairs]).rewrite_prompt == BALLAD


def test_a_pair_that_does_not_fit_is_named_and_left_out(engine):
    first, second = pairs_of(BALLAD, 2)

    result = engine.recover_group([first, *pairs_of(MEMO, 1), second, *pairs_of(MEMO, 1)])

    assert result.misfits == [1, 3] and "Pair 2 does not fit" in str(result.warnings)
    assert result.candidates == engine.recover_group([first, second]).candidates


def test_a_repeated_pair_adds_nothing_and_a_large_group_says_what_was_read(engine):
    assert engine.recover_group([PAIR, PAIR]).candidates == engine.recover(*PAIR).candidates
    assert f"read {MOST_PAIRS_READ} of 30 pairs" in str(engine.recover_group(pairs_of(BALLAD, 30)).notes)


@pytest.mark.parametrize(
    ("pairs", "typed", "cause"),
    [
        ([], [], "at least one"),
        (PAIR, [], "as a list"),
        ([PAIR, ("a", "a")], [], "Pair 2: "),
        ([PAIR], "Do.", "a list"),
    ],
)
def test_a_bad_case_names_its_cause(pairs, typed, cause):
    with pytest.raises(InputError, match=cause):
        Case.of(pairs, typed=typed)


def test_a_rewrite_alone_is_enough(engine):
    result = engine.recover(" ", PAIR[1])
    assert result.rewrite_prompt == BALLAD and "no original" in str(result.notes)
    assert engine.recover(None, PAIR[1]) == result


def test_a_typed_prompt_is_ranked_and_moves_no_other(engine):
    plain, typed = engine.recover(*PAIR), engine.recover(*PAIR, typed=["Paint one tan owl please!", BALLAD])

    assert {one.prompt for one in typed.candidates if TYPED in one.sources} == {"Paint one tan owl please!", BALLAD}
    others = {one.prompt: one.expected_scs for one in typed.candidates if one.sources != [TYPED]}
    assert others == pytest.approx({one.prompt: one.expected_scs for one in plain.candidates}, abs=0.01)


def test_a_refusal_gets_a_warning_and_a_low_estimate(engine):
    result = engine.recover(PAIR[0], "I cannot write a gloomy ballad")
    assert result.warnings == [REFUSAL] and result.expected_scs <= BLIND_SCS < engine.recover(*PAIR).expected_scs


def test_a_change_at_the_end_of_ten_thousand_words_is_found(engine):
    shared = " ".join(f"{row.original_text}." for row in toy.stage1_rows(17))
    assert len(shared.split()) > 10_000
    asked, model = [], engine.team.model(engine.profile.scorer)
    with model.network.register_forward_pre_hook(lambda _, __, own: asked.append(own["input_ids"]), with_kwargs=True):
        engine.recover(f"{shared}\n\n{PAIR[0]}", f"{shared}\n\n{PAIR[1]}")
    assert "gloomy ballad" in model.decode(asked[0][0].tolist()) and asked[0].numel() < 300


def test_a_replay_is_what_the_base_model_writes(engine):
    engine.recover(*PAIR)
    result = engine.replay(*PAIR, BALLAD)

    model = engine.team.model(engine.profile.scorer)
    assert model.adapter is None
    context = model.chat(f"{PAIR[0]}\n\n{BALLAD}")
    stock = model.network.generate(torch.tensor([context]), max_new_tokens=4, do_sample=False)
    assert result.text.startswith(model.decode(stock[0, len(context) :].tolist()).strip().rstrip("\ufffd"))
    real, old = engine.encoder.embed(PAIR[::-1])
    assert result.original_similarity == pytest.approx(real @ old, abs=0.01)
    with pytest.raises(InputError, match="original is empty"):
        engine.replay("", PAIR[1], BALLAD)


@pytest.mark.parametrize("rewrite", [PAIR[1], "海 🙂\n    <b>two</b>  spaces"])
def test_an_explanation_shares_the_whole_gain_among_the_words(engine, rewrite):
    result = engine.explain(PAIR[0], rewrite, BALLAD)

    tokens = len(engine.team.model(engine.profile.scorer).encode_answer(rewrite, 128))
    assert "".join(word.text for word in result.words) == rewrite and not result.cut_off
    gain = tokens * math.log(result.perplexity_without / result.perplexity)
    assert sum(word.gain for word in result.words) == pytest.approx(gain, abs=0.02) and gain


def test_a_pile_is_sorted_and_named(engine):
    found = engine.find_prompts([*pairs_of(MEMO, 2), *pairs_of(BALLAD, 3)])
    assert [(sorted(one.members), one.answer.rewrite_prompt) for one in found] == [([2, 3, 4], BALLAD), ([0, 1], MEMO)]


def test_a_cluster_is_labelled_in_one_step_but_not_over_someone_elses_pair(database, service):
    queue(database, [*pairs_of(BALLAD, 4), *pairs_of(MEMO, 2)])
    pile = service.piles["default"] = Pile(database, "default", "ada")
    catch_up(service)
    (ballads, keys), _ = pile.waiting_for("ada")
    ballads.seen = True
    catch_up(service)
    leased = Desk(database, "bo", "default").resume().pair.key
    others = [key for key in keys if key != leased]

    assert (ballads.answer.rewrite_prompt, pile.label(keys, BALLAD, "ada", BALLAD)) == (BALLAD, others)

    assert [(one.example.rewrite_prompt, one.kind) for one in labels.settled_labels(database)] == [
        (BALLAD, "accepted")
    ] * 3
    assert [len(keys) for _, keys in pile.waiting_for("ada")] == [2]
    desk = Desk(database, "ada", "default")
    assert desk.undo().pair.key in others and len(labels.settled_labels(database)) == 2
    desk.undo_many(keys)
    assert not labels.settled_labels(database) and len(pile.waiting_for("ada")) == 2


def test_with_overlap_a_clusters_label_is_one_vote_and_blind_pairs_stay_out(database):
    queue(database, pairs_of(BALLAD, 20), overlap=2, blind_percent=30)
    pile = Pile(database, "default", "ada")
    Desk(database, "bo", "default").resume()
    assert 5 < len(pile.keys) == len(pile.label(pile.keys, BALLAD, "ada", "")) < 20
    assert not labels.settled_labels(database) and not pile.label(pile.keys, BALLAD, "ada", "")
