"""The rules that turn answers into labels. Every change to the answers goes through here, inside a transaction."""

from collections.abc import Collection as Several
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rapidfuzz import fuzz, process
from sqlalchemy import ColumnElement, ScalarSelect, Select, bindparam, case, func, select, update
from sqlalchemy.orm import Session, aliased

from storage.tables import (
    ACCEPTED,
    APPROVED,
    EDITED,
    FLAG,
    IMPORTED,
    LABELLED,
    OPEN,
    PENDING,
    REVIEW,
    TYPED,
    VOTE,
    Answer,
    Collection,
    Member,
    Pair,
    Revision,
    now,
)

# The author of a label that was settled because the votes agree. No account can have this name.
AGREEMENT = "(agreement)"
_LEAST_KEPT_BY_AN_EDIT = 70
_RESTATED_AT_ONCE = 5000

LIVE = Answer.withdrawn_at.is_(None)
BY_HAND = Answer.import_id.is_(None) & (Answer.kind != IMPORTED)


@dataclass(frozen=True)
class Shown:
    """What a person saw when they answered."""

    candidates: list[dict[str, Any]] = field(default_factory=list)
    model_version: str | None = None
    blind: bool = False


def latest_id(pair_id: Any, *statuses: str) -> ScalarSelect[Any]:
    other = aliased(Answer)
    query = select(func.max(other.id)).where(other.pair_id == pair_id, other.withdrawn_at.is_(None))
    # Not IN, which costs a rewrite of the statement at each use.
    wanted = (other.status == statuses[0]) | (other.status == statuses[-1])
    return query.where(wanted).correlate_except(other).scalar_subquery()


def vote_count(pair_id: Any) -> ScalarSelect[Any]:
    vote = aliased(Answer)
    query = select(func.count()).where(vote.pair_id == pair_id, vote.status == VOTE, vote.withdrawn_at.is_(None))
    return query.correlate_except(vote).scalar_subquery()


def overlap_of(pair_id: Any) -> ScalarSelect[Any]:
    """A pair in several collections gets the largest of their overlaps."""
    member, collection = aliased(Member), aliased(Collection)
    query = select(func.max(collection.overlap)).join_from(member, collection).where(member.pair_id == pair_id)
    return query.correlate_except(member, collection).scalar_subquery()


IS_SETTLED = Answer.id == latest_id(Answer.pair_id, APPROVED)
IS_DISPUTED = (
    LIVE & Answer.status.in_([PENDING, FLAG]) & (Answer.id > func.coalesce(latest_id(Answer.pair_id, APPROVED), 0))
)

_label = func.coalesce(latest_id(Member.pair_id, APPROVED), 0)
_STATE = case(
    (latest_id(Member.pair_id, PENDING, FLAG) > _label, REVIEW),
    (_label > 0, LABELLED),
    (vote_count(Member.pair_id) >= overlap_of(Member.pair_id), REVIEW),
    else_=OPEN,
)
# Statements of the annotator's hot path are built once.
_RESTATE = update(Member).where(Member.pair_id.in_(bindparam("pairs", expanding=True))).values(state=_STATE)
_COUNT_CHANGE = update(Revision).values(number=Revision.number + 1)
_LIVE_ANSWERS = select(Answer).where(Answer.pair_id == bindparam("pair"), LIVE).order_by(Answer.id)
_OVERLAP = select(overlap_of(bindparam("pair")))


def restate(session: Session, pair_ids: Several[int]) -> None:
    """Bring these pairs' states in line with their answers."""
    session.flush()
    ids = list(pair_ids)
    for first in range(0, len(ids), _RESTATED_AT_ONCE):
        session.connection().execute(_RESTATE, {"pairs": ids[first : first + _RESTATED_AT_ONCE]})
    session.connection().execute(_COUNT_CHANGE)


def pairs_with_settled_answer() -> Select[Pair, Answer]:
    """Each pair with its latest approved answer, or with None."""
    return select(Pair, Answer).outerjoin(Answer, Answer.id == latest_id(Pair.id, APPROVED))


def live_answers(session: Session, pair_id: int) -> list[Answer]:
    return list(session.scalars(_LIVE_ANSWERS, {"pair": pair_id}))


def settled_among(answers: Sequence[Answer]) -> Answer | None:
    return next((one for one in reversed(answers) if one.status == APPROVED and not one.withdrawn_at), None)


def own_among(answers: Sequence[Answer], author: str) -> list[Answer]:
    """What someone gave as an annotator."""
    by_hand = (one for one in answers if one.import_id is None and one.kind != IMPORTED)
    return [one for one in by_hand if one.author == author and not one.decided]


def _written(pair_id: int, prompt: str, author: str, status: str, shown: Shown) -> Answer:
    prompts = [candidate["prompt"] for candidate in shown.candidates]
    edited = process.extractOne(prompt, prompts, scorer=fuzz.ratio, score_cutoff=_LEAST_KEPT_BY_AN_EDIT)
    return Answer(
        pair_id=pair_id,
        prompt=prompt,
        author=author,
        status=status,
        kind=ACCEPTED if prompt in prompts else EDITED if edited else TYPED,
        candidates=shown.candidates,
        model_version=shown.model_version if prompts else None,
        blind=shown.blind,
    )


def submit(session: Session, pair_id: int, prompt: str, author: str, shown: Shown) -> str:
    """An annotator's answer. It replaces their own earlier one and nobody else's. Return its status."""
    answers = live_answers(session, pair_id)
    own = own_among(answers, author)
    if own and own[-1].prompt == prompt and (own[-1] is settled_among(answers) or own[-1].status in (VOTE, PENDING)):
        return own[-1].status
    if own:
        withdraw(session, Answer.id.in_([one.id for one in own]), author)
        answers = live_answers(session, pair_id)
    overlap = session.scalar(_OVERLAP, {"pair": pair_id}) or 1
    if settled := settled_among(answers):
        status = VOTE if settled.prompt == prompt else PENDING
    else:
        status = VOTE if overlap > 1 else APPROVED
    session.add(answer := _written(pair_id, prompt, author, status, shown))
    votes = [one for one in (*answers, answer) if one.status == VOTE]
    for vote in votes:
        vote.agreement = None
    # Other votes are compared by meaning, in the background.
    if not settled and len(votes) >= overlap > 1 and all(vote.prompt == prompt for vote in votes):
        session.flush()
        for vote in votes:
            vote.agreement = 1.0
        settle_by_agreement(session, answers, answer)
    restate(session, [pair_id])
    return status


def settle_by_agreement(session: Session, answers: Sequence[Answer], chosen: Answer) -> None:
    """A flag or a pending answer still needs a reviewer."""
    if not any(one.status in (FLAG, PENDING, APPROVED) for one in answers):
        session.add(_approved_copy(chosen, AGREEMENT))


def _approved_copy(source: Answer, author: str) -> Answer:
    kept = {
        name: getattr(source, name) for name in ("pair_id", "prompt", "kind", "candidates", "model_version", "blind")
    }
    return Answer(**kept, author=author, status=APPROVED, source_id=source.id)


def decide(session: Session, pair_id: int, prompt: str, author: str, shown: Shown) -> None:
    """A reviewer's answer. It settles the pair, whatever came before."""
    answers = live_answers(session, pair_id)
    if answers and answers[-1].status == APPROVED and answers[-1].prompt == prompt:
        return
    source = next((one for one in reversed(answers) if one.prompt == prompt and one.status != FLAG), None)
    decision = _approved_copy(source, author) if source else _written(pair_id, prompt, author, APPROVED, shown)
    decision.decided = True
    session.add(decision)
    restate(session, [pair_id])


def flag(session: Session, pair_id: int, note: str, author: str) -> None:
    session.add(Answer(pair_id=pair_id, prompt=note, author=author, status=FLAG, kind=TYPED))
    restate(session, [pair_id])


def withdraw(session: Session, which: ColumnElement[bool], by: str) -> list[int]:
    """Withdraw the answers that match, and agreements that rest on them. Return their pairs. History keeps them."""
    withdrawing = update(Answer).where(LIVE).values(withdrawn_at=now(), withdrawn_by=by)
    found = session.execute(withdrawing.where(which).returning(Answer.pair_id, Answer.status)).all()
    voted = [pair_id for pair_id, status in found if status == VOTE]
    for first in range(0, len(voted), _RESTATED_AT_ONCE):
        among = Answer.pair_id.in_(voted[first : first + _RESTATED_AT_ONCE])
        session.execute(withdrawing.where(among, Answer.author == AGREEMENT))
        session.execute(update(Answer).where(among, LIVE).values(agreement=None))
    pair_ids = sorted({pair_id for pair_id, _ in found})
    restate(session, pair_ids)
    return pair_ids
