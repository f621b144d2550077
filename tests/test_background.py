"""Work ahead of the annotators, on tiny real models."""

import subprocess
import sys

import numpy as np
import pytest
import toy
from workplace import catch_up, queue

from annotation import batches, collection, labels, review
from annotation.background import Background
from annotation.people import owner
from recover.case import Case
from recover.files.jsonl import read_jsonl
from recover.files.reader import Row
from recover.interruption import Interrupted, interruptible
from recover.training.teaching_order import teaching_order

CORRECTION = "Hum it like a bee would."


def prompts(candidates):
    return [one["prompt"] for one in candidates or []]


def test_the_queue_works_at_once_and_candidates_are_computed_ahead(database, service):
    rows = toy.stage1_rows(1, seed=5)[:20]
    desk = queue(database, [(row.original_text, row.rewritten_text) for row in rows])
    assert desk.resume().candidates is None

    catch_up(service)

    following = desk.skip(rows[0].key)
    assert (
        following.candidates
        == service.recover(Case.single(rows[1].original_text, rows[1].rewritten_text)).to_dict()["candidates"]
    )


def test_a_correction_reaches_similar_pairs_at_once_and_leaves_when_withdrawn(database, service):
    pairs = [("river stone market", "river gloomy ballad"), ("river stone garden", "river gloomy ballad")]
    desk = queue(database, pairs)
    first = desk.resume().pair.key
    catch_up(service)

    second = desk.save(first, CORRECTION)
    assert CORRECTION in prompts(service.recover(Case.single(*pairs[1])).to_dict()["candidates"])
    assert CORRECTION not in prompts(
        service.recover(Case.single("winter school", "winter silly memo")).to_dict()["candidates"]
    )
    catch_up(service)
    assert prompts(desk.candidates(second.pair.key))[: len(second.candidates)] == prompts(second.candidates)
    assert CORRECTION in prompts(desk.candidates(second.pair.key))

    review.reopen(database, first, "lead")
    assert CORRECTION not in prompts(desk.candidates(second.pair.key) or []) + prompts(desk.resume().candidates)
    assert CORRECTION not in prompts(service.recover(Case.single(*pairs[1])).to_dict()["candidates"])
    catch_up(service)
    assert desk.candidates(second.pair.key)


def test_a_recovery_stops_when_asked_and_the_next_is_whole(engine):
    whole, steps = engine.recover("river", "river dry memo"), iter(range(100))
    with pytest.raises(Interrupted), interruptible(lambda: next(steps) > 0):
        engine.recover("river", "river dry memo")
    assert engine.recover("river", "river dry memo") == whole


BUSY_AT_EXIT = """
import contextlib, sys, threading, time
from recover import Engine
from recover.interruption import Interrupted

def work(engine):
    with contextlib.suppress(Interrupted):
        while True:
            engine.recover("river", "river dry memo")

threading.Thread(target=work, args=[Engine.load(sys.argv[1])], daemon=True).start()
time.sleep(0.5)
"""


def test_a_program_ends_cleanly_while_a_recovery_runs(profile):
    assert subprocess.run([sys.executable, "-c", BUSY_AT_EXIT, profile.source], timeout=120).returncode == 0


def test_vote_k_takes_one_of_each_kind_before_a_second(engine):
    kinds = ["gloomy ballad"] * 60 + ["silly memo"] * 15 + ["noble toast"] * 15
    originals = [row.original_text for row in toy.stage1_rows(1)]
    pairs = engine.embed_pairs([(one, f"river {kind}") for one, kind in zip(originals, kinds, strict=False)])

    order = teaching_order(pairs, engine.shipped, 12)

    assert len(set(order)) == 12 and {kinds[row] for row in order[:6]} == set(kinds)
    assert kinds[teaching_order(pairs, engine.shipped, 2, np.repeat(pairs[:60], 2, 0))[0]] != kinds[0]


def test_picked_pairs_come_first(database, service):
    rows = toy.stage1_rows(1, seed=5)
    pairs = [(row.original_text, row.rewritten_text) for row in rows]
    desk = queue(database, pairs, order="teaching", blind_percent=100)
    catch_up(service)

    engine = service.setup().engine
    by_lot = sorted(range(len(rows)), key=lambda row: collection.lot_of(rows[row].key))
    best = teaching_order(engine.embed_pairs([pairs[row] for row in by_lot]), engine.shipped, 10)[0]
    assert desk.resume().pair.key == rows[by_lot[best]].key


def test_an_upload_is_answered_as_batch_would_and_nothing_is_stored(database, service, tmp_path):
    labels.save_correction(database, "river", "river dry memo", CORRECTION, owner(), None)
    batches.start(
        database, [Row(2, "river", "river dry memo", extra={"id": 7}), Row(3, error="Broken.")], "a.csv", "ada"
    )

    assert Background(service).answer_an_upload()

    (batch,) = batches.all_batches(database)
    assert batch.message == "1 answered, 1 failed. The first is line 3: Broken."
    batches.write_answers(database, batch.id, tmp_path / "out.jsonl")
    expected = [{"id": 7} | service.recover(Case.single("river", "river dry memo")).to_dict(), {"error": "Broken."}]
    assert read_jsonl(tmp_path / "out.jsonl") == expected and labels.counts(database).pairs == 1
    batches.remove(database, batch.id)
    assert not list((database.folder / "batches").iterdir())
