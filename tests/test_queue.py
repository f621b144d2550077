"""People working through a queue: leases, overlap, drafts, history and review."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from annotation import browse, collection, labels, review
from annotation.agreement import compare_votes, score_first_suggestions
from annotation.desk import Desk
from annotation.importing import import_rows
from annotation.measures import measure
from annotation.people import ANNOTATOR, REVIEWER, Person
from annotation.readiness import split_labels
from annotation.settling import restate
from annotation.suggestions import store
from recover import Candidate, InputError, Recovery
from recover.case import Case
from recover.files.reader import Row
from storage.database import Database
from storage.tables import Member, Task, now

LEAD = Person("lead", REVIEWER)


def team(database, pairs=3, **settings):
    import_rows(database, [Row(n, "Été", f"rewrite {n}", extra={"id": f"id{n}"}) for n in range(pairs)], "lead")
    collection.configure(database, "default", **{"order": "file", "blind_percent": 0} | settings)
    return [Desk(database, name, "default") for name in ("ada", "bo", "cy")]


def on(screen):
    return screen.pair and int(screen.pair.rewritten_text.split()[1])


def answer(desk, prompt):
    return desk.save(desk.resume().pair.key, prompt)


def settled(database):
    return [label.example.rewrite_prompt for label in labels.settled_labels(database)]


def let_leases_run_out(database):
    with database.write() as session:
        session.execute(update(Task).where(Task.leased_until.is_not(None)).values(leased_until=now() - timedelta(1)))


def suggest(database, key, *prompts, version="v1"):
    store(database, Recovery([Candidate(prompt, 9.5, 0.7, ["model"]) for prompt in prompts], version, [], key))


@pytest.mark.parametrize("overlap", [1, 2])
@pytest.mark.parametrize("order", collection.ORDERS)
def test_each_pair_goes_to_exactly_as_many_people_as_asked(database, overlap, order):
    team(database, 30, overlap=overlap, order=order)

    def work(name):
        desk, seen = Desk(database, name, "default"), []
        screen = desk.resume()
        while screen.pair:
            seen.append(on(screen))
            screen = desk.save(screen.pair.key, "Do.")
        assert len(set(seen)) == len(seen)
        return seen

    with ThreadPoolExecutor(6) as pool:
        given = [number for seen in pool.map(work, "abcdef") for number in seen]
    assert sorted(given) == sorted([*range(30)] * overlap) and len(settled(database)) == 30


def test_an_abandoned_pair_returns_and_a_late_answer_is_not_lost(database):
    ada, bo, _ = team(database)
    key = ada.resume().pair.key
    assert on(bo.resume()) == 1
    let_leases_run_out(database)

    assert on(answer(bo, "Second.")) == 0
    answer(bo, "In time.")
    assert "Saved for review" in ada.save(key, "Late.").notice
    found = browse.detail(database, key, LEAD)
    assert (found.state, found.label.prompt, found.history[-1].prompt) == ("review", "In time.", "Late.")


def test_a_draft_survives_a_restart_and_is_told_if_its_pair_is_gone(database):
    ada, bo, _ = team(database)
    ada.keep_draft(ada.resume().pair.key, "Half a thou")

    again = Desk(Database(database.folder), "ada", "default").resume()
    assert (on(again), again.draft) == (0, "Half a thou")
    let_leases_run_out(database)
    assert bo.resume().draft == "" and not ada.keep_draft(again.pair.key, "Half a thou")
    assert "Your draft was: Half a thou" in ada.resume().notice


def test_a_draft_that_arrives_after_the_save_changes_nothing(database):
    ada, *_ = team(database)
    key = ada.resume().pair.key
    ada.save(key, "Whole.")
    ada.keep_draft(key, "Who")
    assert ada.back().draft == "Whole."


def test_a_save_that_is_sent_twice_counts_once(database):
    ada, *_ = team(database)
    key = ada.resume().pair.key
    assert on(ada.save(key, "Do.")) == on(ada.save(key, "Do.")) == 1
    assert len(browse.detail(database, key, LEAD).history) == 1


def test_back_changes_nothing_and_undo_takes_back_the_last_step(database):
    ada, bo, _ = team(database, 5)
    answer(ada, "Zero.")
    answer(ada, "One.")

    assert [on(ada.back()), on(ada.back()), on(ada.back())] == [1, 0, 0]
    assert settled(database) == ["Zero.", "One."] and on(bo.resume()) == 3
    assert on(answer(ada, "Nought.")) == 2 and settled(database) == ["Nought.", "One."]

    undone = ada.undo()
    assert (on(undone), undone.draft, settled(database)) == (0, "Nought.", ["One."])
    assert on(answer(bo, "Three.")) == 4
    assert on(ada.undo()) == 1 and settled(database) == ["Three."]
    assert ada.undo().notice == "There is nothing to undo."


def test_a_skipped_pair_goes_to_others_and_a_flagged_one_to_review(database):
    ada, bo, cy = team(database, 2)
    flagged = ada.skip(ada.resume().pair.key).pair.key
    assert ada.flag(flagged, "A refusal.").pair is None
    assert on(ada.bring_back_skipped()) == 0
    ada.skip(ada.resume().pair.key)
    assert (on(bo.resume()), on(cy.resume()), on(ada.back())) == (0, None, 1)

    assert [row.key for row in browse.search(database, "default", only="review").rows] == [flagged]
    review.dismiss_flags(database, flagged, "lead")
    assert on(cy.resume()) == 1


def test_with_overlap_an_answer_reaches_nobody_until_the_pair_is_settled(database, service, exported):
    ada, bo, _ = team(database, 1, overlap=2)
    key = ada.resume().pair.key
    ada.save(key, "hunter2")

    def reach(person):
        return str(
            [
                [one.prompt for one in browse.detail(database, key, person).history],
                browse.search(database, "default").rows,
                browse.search(database, "default", "hunter2").total * ["hunter2"],
                exported(database),
                settled(database),
                service.recover(Case.single("Été", "rewrite 0")).to_dict(),
            ]
        )

    assert "hunter2" not in reach(Person("bo", ANNOTATOR)) + reach(LEAD) + str(bo.resume())
    assert labels.save_correction(database, "Été", "rewrite 0", "Paint a fox.", Person("bo", ANNOTATOR), None) == "vote"
    assert compare_votes(database, lambda: service.setup().engine.metric)
    assert "hunter2" not in reach(Person("bo", ANNOTATOR)) and "hunter2" in reach(LEAD)

    review.settle(database, key, "hunter2", "lead")
    assert settled(database) == ["hunter2"] and "hunter2" in reach(Person("bo", ANNOTATOR))


def test_agreement_is_scs_and_settles_only_answers_that_mean_the_same(database, engine):
    ada, bo, _ = team(database, overlap=2)
    long = "Rewrite this as a gloomy ballad " * 5
    answers = [("Same.", "Same."), (f"{long}.", f"{long}!"), ("Paint one fox please!", "Rewrite this as a memo.")]
    for one, other in answers:
        answer(ada, one)
        answer(bo, other)
    assert settled(database) == ["Same."]

    assert compare_votes(database, lambda: engine.metric) and not compare_votes(database, lambda: engine.metric)

    found = measure(database, "default")
    assert found.agreements == pytest.approx(engine.metric.scs(*zip(*answers, strict=True)).tolist(), abs=1e-4)
    assert (settled(database), found.progress.review) == (["Same.", f"{long}."], 1)


def test_reverting_a_person_reopens_their_pairs_and_keeps_the_history(database, run):
    ada, bo, cy = team(database, overlap=2)
    key = ada.resume().pair.key
    for desk in (ada, bo):
        answer(desk, "Same.")
    assert settled(database) == ["Same."]

    assert "1 pairs" in run("revert", "ada")[1] and "These have: (agreement), ada, bo" in run("revert", "Ada")[2]

    assert (settled(database), on(cy.resume())) == ([], 0)
    answer(cy, "Same.")
    history = browse.detail(database, key, LEAD).history
    assert [(one.author, bool(one.withdrawn_at)) for one in history if one.status == "vote"] == [
        ("ada", True),
        ("bo", False),
        ("cy", False),
    ]


def test_changing_the_overlap_strands_no_pair(database, engine):
    ada, bo, _ = team(database, 2, overlap=3)
    answer(ada, "Alone.")
    collection.configure(database, "default", overlap=1)
    compare_votes(database, lambda: engine.metric)
    assert (settled(database), on(bo.resume())) == (["Alone."], None)


def test_history_and_the_dashboard_tell_what_was_shown_and_what_became_of_it(database, engine):
    ada, *_ = team(database)
    written = ["Write a ballad.", "Write a sad ballad.", "Sing."]
    for prompt, version in zip(written, ["v1", "v1", "v2"], strict=True):
        key = ada.resume().pair.key
        assert ada.candidates(key) is None
        suggest(database, key, "Write a ballad.", "Write a memo.", version=version)
        shown = ada.candidates(key)
        suggest(database, key, "Computed later.")
        assert ada.candidates(key) == shown
        ada.save(key, prompt)
    assert score_first_suggestions(database, lambda: engine.metric)

    assert [label.kind for label in labels.settled_labels(database)] == ["accepted", "edited", "typed"]
    assert browse.detail(database, key, LEAD).label.candidates == shown
    scs = engine.metric.scs(["Write a ballad."] * 3, written)
    assert [(one.version, one.answers, one.accepted, one.scs) for one in measure(database, "default").versions] == [
        ("v1", 2, 0.5, pytest.approx(scs[:2].mean(), abs=1e-4)),
        ("v2", 1, 0.0, pytest.approx(scs[2], abs=1e-4)),
    ]


def test_some_pairs_come_without_suggestions_and_those_validate_first(database, profile):
    rows = toy.team_rows(1)
    import_rows(database, [Row(0, row.original_text, row.rewritten_text) for row in rows], "lead")
    collection.configure(database, "default", order="file", blind_percent=10)
    desk, blind = Desk(database, "ada", "default"), set()
    for row in rows:
        suggest(database, row.key, "A guess.")
    screen = desk.resume()
    for row in rows:
        assert screen.blind == (not screen.candidates)
        blind |= {row.key} if screen.blind else set()
        screen = desk.save(row.key, row.rewrite_prompt)

    assert 5 < len(blind) < 25 and blind <= {row.key for row in split_labels(database, profile).validation}


def test_search_ignores_letter_case_and_takes_wildcards_as_text(database):
    ada, *_ = team(database, 30)
    answer(ada, "Cut 50% of it.")

    def total(*arguments, **filters):
        return browse.search(database, "default", *arguments, **filters).total

    assert [total("éTÉ"), total("%"), total("_"), total("id7"), total("REWRITE 2")] == [30, 1, 0, 1, 11]
    assert [total(only="open"), total(author="ada"), total(author="bo")] == [29, 1, 0]
    assert len(browse.search(database, "default", number=9).rows) == 5


def test_a_pair_deleted_under_someone_says_so(database):
    ada, *_ = team(database)
    key = ada.resume().pair.key
    review.delete_pair(database, key)
    with pytest.raises(InputError, match="not stored any more"):
        ada.save(key, "Do.")
    assert on(ada.resume()) == 1


def test_an_import_does_not_settle_what_people_are_answering(database):
    ada, *_ = team(database, 1, overlap=2)
    answer(ada, "Mine.")
    assert import_rows(database, [Row(1, "Été", "rewrite 0", "Theirs.")], "lead").conflicts == [1]
    assert settled(database) == []


def test_a_reviewer_who_annotates_sees_no_vote_early_and_undoes_no_decision(database, engine):
    ada, bo, _ = team(database, 1, overlap=2)
    lead, key = Desk(database, "lead", "default"), ada.resume().pair.key
    ada.save(key, "Mine.")
    bo.flag(bo.resume().pair.key, "Odd.")
    assert [one.prompt for one in browse.detail(database, key, LEAD).history] == ["Odd."]
    review.dismiss_flags(database, key, "lead")
    answer(lead, "Other.")
    review.settle(database, key, "Decided.", "lead")

    assert compare_votes(database, lambda: engine.metric) and len(measure(database, "default").agreements) == 1
    lead.undo()
    assert settled(database) == ["Decided."]


def test_the_screen_never_passes_other_text_for_the_saved_answer(database):
    ada, *_ = team(database)
    key = ada.resume().pair.key
    ada.save(key, "Good.")
    ada.back()
    ada.keep_draft(key, "Better")
    ada.skip(key, "Better")
    assert ada.back().draft == "Good."
    review.settle(database, key, "Decided.", "lead")
    assert "Saved for review" in ada.save(key, "Good.").notice


STEPS = ["A.", "B.", "skip", "flag", "back", "undo", "expire", "settle", "reopen", "dismiss", "revert", "bring back"]


@given(st.integers(1, 2), st.lists(st.tuples(st.integers(0, 2), st.sampled_from(STEPS)), max_size=25))
def test_no_order_of_steps_overbooks_a_pair_or_leaves_its_state_behind(tmp_path_factory, overlap, steps):
    database = Database(tmp_path_factory.mktemp("steps"))
    desks = team(database, overlap=overlap)
    for who, step in steps:
        desk = desks[who]
        key = pair.key if (pair := desk.resume().pair) else None
        anywhere = {"back": desk.back, "undo": desk.undo, "bring back": desk.bring_back_skipped}
        on_a_pair = {
            "skip": desk.skip,
            "flag": lambda key, desk=desk: desk.flag(key, ""),
            "settle": lambda key: review.settle(database, key, "C.", "lead"),
            "reopen": lambda key: review.reopen(database, key, "lead"),
            "dismiss": lambda key: review.dismiss_flags(database, key, "lead"),
        }
        if step in anywhere:
            anywhere[step]()
        elif step == "expire":
            let_leases_run_out(database)
        elif step == "revert":
            for author in browse.search(database, "default").authors[:1]:
                review.revert(database, author, "lead")
        elif key:
            on_a_pair[step](key) if step in on_a_pair else desk.save(key, step)

        with database.write() as session:
            leased = session.scalars(select(Task.pair_id).where(Task.leased_until > now())).all()
            assert all(leased.count(pair_id) <= overlap for pair_id in leased)
            screens = session.scalars(select(Task.person).filter_by(on_screen=True)).all()
            assert len(screens) == len(set(screens))
            states = session.execute(select(Member.id, Member.state).order_by(Member.id)).all()
            restate(session, [1, 2, 3])
            assert session.execute(select(Member.id, Member.state).order_by(Member.id)).all() == states
