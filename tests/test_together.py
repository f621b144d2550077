"""Callers that wait at the same time share the models."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import toy

from recover import Engine
from recover.case import Case
from recover.inquiry import Inquiry, Request
from recover.interruption import Interrupted
from recover.together import Together


def line_up(together, pool, callers, work):
    """Holds the models until every (kind, item) waits, in this order."""
    with together.alone():
        turns = []
        for kind, item in callers:
            turns.append(pool.submit(together.run, kind, [item], work, lambda: 3))
            while len(together._line) <= len(turns):
                time.sleep(0.001)
    return turns


def test_those_of_one_version_go_together_as_far_as_there_is_room():
    calls, callers = [], [("a", 1), ("b", 2), ("a", 3), ("a", 4), ("a", 5)]
    with ThreadPoolExecutor(5) as pool:
        turns = line_up(Together(), pool, callers, lambda items: calls.append(items) or [-item for item in items])
    assert [turn.result() for turn in turns] == [[-1], [-2], [-3], [-4], [-5]]
    assert calls == [[1, 3, 4], [2], [5]]


def test_one_callers_leaving_costs_the_others_nothing():
    gave_up = threading.Event()

    def work(items):
        if not gave_up.is_set():
            gave_up.set()
            raise Interrupted
        return items

    with ThreadPoolExecutor(3) as pool:
        first, *others = line_up(Together(), pool, [("a", 1), ("a", 2), ("a", 3)], work)
    assert isinstance(first.exception(), Interrupted) and [turn.result() for turn in others] == [[2], [3]]


def test_a_request_that_fails_takes_no_other_with_it():
    with ThreadPoolExecutor(3) as pool:
        *others, bad = line_up(Together(), pool, [("a", 1), ("a", 2), ("a", 0)], lambda items: [2 / n for n in items])
    assert isinstance(bad.exception(), ZeroDivisionError) and [turn.result() for turn in others] == [[2], [1]]


def test_an_inquiry_with_a_misfit_can_be_taken_up_again(engine, monkeypatch):
    monkeypatch.setattr("recover.stages.doubts.misfits", lambda opinions: [1])
    inquiry = Inquiry(Request(Case.of(toy.pairs_of(toy.BALLAD, 3))), engine.profile, engine.shipped, engine.encoder)
    first, again = (inquiry.narrow(engine.team.propose(inquiry.briefs, engine.shipped)) for _ in range(2))
    assert first == again and len(first) == 2


def test_a_batch_of_cases_gets_the_answers_of_each_alone(engine, profile):
    rows = toy.stage1_rows(seed=3)[:40:7]
    requests = [Request(Case.single(row.original_text, row.rewritten_text)) for row in rows]

    together = Engine.load(profile.model_copy(update={"batch_size": 4})).answer(requests)

    for batched, alone in zip(together, engine.answer(requests), strict=True):
        assert (batched.pair_key, batched.rewrite_prompt) == (alone.pair_key, alone.rewrite_prompt)
        assert batched.perplexity == pytest.approx(alone.perplexity, rel=0.1)


def test_a_gpus_batches_follow_its_free_memory(engine, monkeypatch):
    monkeypatch.setattr(engine.team, "_device", "cuda")
    sizes = []
    for gigabytes in (0, 8, 80):
        monkeypatch.setattr("recover.team.free_gpu_bytes", lambda free=gigabytes * 10**9: free)
        sizes.append(engine.team.at_once(engine.shipped))
    assert sizes == [1, 4, 16]
