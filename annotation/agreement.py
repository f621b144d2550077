"""Compares answers by meaning: votes with each other, and first suggestions with what people made of them."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from sqlalchemy import select, update

from annotation import settling
from recover.models.encoder import Encoder
from storage.database import Database
from storage.tables import VOTE, Answer

# Two wordings of one instruction mostly score above this, and two neighbouring instructions below.
LEAST_AGREEMENT = 0.92
_AT_ONCE = 16

# The encoder that defines SCS is a second copy of a model, so it is loaded only when there is something to compare.
Metric = Callable[[], Encoder]


def compare_votes(database: Database, metric: Metric) -> bool:
    """Settle some pairs whose votes are all in and agree. Return whether there was work."""
    is_vote = (Answer.status == VOTE) & settling.LIVE
    complete = settling.vote_count(Answer.pair_id) >= settling.overlap_of(Answer.pair_id)
    waiting = select(Answer.pair_id).where(is_vote, Answer.agreement.is_(None), complete).correlate(None)
    votes = defaultdict(list)
    with database.read() as session:
        for vote in session.scalars(
            select(Answer).where(Answer.pair_id.in_(waiting.limit(_AT_ONCE)), is_vote).order_by(Answer.id)
        ):
            votes[vote.pair_id].append(vote)
    for pair_id, own in votes.items():
        vectors = metric().embed([vote.prompt for vote in own])
        scs = (vectors @ vectors.T) ** 3
        # A lone vote is left after the overlap was lowered to 1.
        means = (scs.sum(1) - scs.diagonal()) / (len(own) - 1) if len(own) > 1 else np.ones(1)
        with database.write(lasting=False) as session:
            answers = settling.live_answers(session, pair_id)
            current = [one for one in answers if one.status == VOTE]
            if [one.id for one in current] != [one.id for one in own]:
                continue
            if scs.min() >= LEAST_AGREEMENT:
                settling.settle_by_agreement(session, answers, current[int(means.round(4).argmax())])
            settling.restate(session, [pair_id])
            for vote, mean in zip(current, means.tolist(), strict=True):
                vote.agreement = mean
    return bool(votes)


def score_first_suggestions(database: Database, metric: Metric) -> bool:
    unscored = (Answer.first_scs.is_(None), Answer.model_version.is_not(None), Answer.source_id.is_(None))
    with database.read() as session:
        answers = session.scalars(select(Answer).where(*unscored).order_by(Answer.id).limit(_AT_ONCE)).all()
    if not answers:
        return False
    edited = [one for one in answers if one.candidates[0]["prompt"] != one.prompt]
    scs = metric().scs([one.candidates[0]["prompt"] for one in edited], [one.prompt for one in edited])
    scores = dict.fromkeys(answers, 1.0) | dict(zip(edited, scs.tolist(), strict=True))
    with database.write(lasting=False) as session:
        for answer, score in scores.items():
            session.execute(update(Answer).filter_by(id=answer.id).values(first_scs=score))
    return True
