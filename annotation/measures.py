"""How a collection's annotation is going: the figures of the dashboard."""

from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import case, func, select

from annotation.collection import Progress, find, in_collection, progress
from annotation.settling import BY_HAND, IS_SETTLED, LIVE
from storage.database import Database
from storage.tables import ACCEPTED, FLAG, Answer


@dataclass(frozen=True)
class VersionMeasure:
    version: str
    answers: int
    accepted: float
    """The share of answers that are the first suggestion."""
    scs: float | None
    """Of the first suggestion against the answer, where that has been computed."""


@dataclass(frozen=True)
class Measures:
    progress: Progress
    labels_by_day: list[tuple[str, int]]
    """Running totals."""
    agreements: list[float]
    """For each pair with several votes, their mean SCS with each other."""
    versions: list[VersionMeasure]
    people: list[tuple[str, int, float, float | None]]
    """Name, answers, the share that were accepted suggestions, and mean agreement."""


def measure(database: Database, name: str) -> Measures:
    with database.read() as session:
        scoped = in_collection(session, name, Answer.pair_id)
        own_work = (scoped, LIVE, BY_HAND, Answer.source_id.is_(None), Answer.status != FLAG)
        day = func.date(Answer.created_at)
        days = session.execute(select(day, func.count()).where(scoped, IS_SETTLED).group_by(day).order_by(day)).all()
        agreements = select(func.avg(Answer.agreement)).where(*own_work, Answer.agreement.is_not(None))
        took_first = case((Answer.candidates[(0, "prompt")].as_string() == Answer.prompt, 1.0), else_=0.0)
        versions = (
            select(Answer.model_version, func.count(), func.avg(took_first), func.avg(Answer.first_scs))
            .where(*own_work, Answer.model_version.is_not(None))
            .group_by(Answer.model_version)
            .order_by(func.min(Answer.id))
        )
        accepted = case((Answer.kind == ACCEPTED, 1.0), else_=0.0)
        people = select(Answer.author, func.count(), func.avg(accepted), func.avg(Answer.agreement)).where(*own_work)
        return Measures(
            progress(session, find(session, name)),
            list(zip((str(one) for one, _ in days), accumulate(count for _, count in days), strict=True)),
            list(session.scalars(agreements.group_by(Answer.pair_id).having(func.count() > 1))),
            [VersionMeasure(str(version), *rest) for version, *rest in session.execute(versions)],
            list(session.execute(people.group_by(Answer.author).order_by(func.count().desc()))),
        )
