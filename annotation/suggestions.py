"""The candidates shown beside a pair of the queue. Reading them needs no model."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from annotation.settling import IS_SETTLED
from recover import Recovery
from recover.result import LABELS
from storage.database import Database
from storage.tables import Answer, Pair, Suggestion

# One for each number key.
MOST_SHOWN = 9

_OF_PAIR = select(Suggestion).filter_by(pair_id=bindparam("pair")).order_by(Suggestion.id.desc())
_SETTLED = (
    select(Pair.key, Answer.prompt).join(Answer).where(Pair.key.in_(bindparam("keys", expanding=True)), IS_SETTLED)
)


def still_hold(session: Session, labels: Mapping[str, str]) -> bool:
    return not labels or dict(session.execute(_SETTLED, {"keys": list(labels)}).all()) == labels


def computed(session: Session, pair_id: int) -> Suggestion | None:
    found = session.scalars(_OF_PAIR, {"pair": pair_id})
    return next((one for one in found if one.import_id is None and still_hold(session, one.labels)), None)


def to_show(session: Session, pair_id: int, shown: dict[str, Any]) -> dict[str, Any]:
    """Given what a person sees, what they should see now: `candidates`, `model_version` and `labels`, or nothing.

    Candidates keep their numbers while someone reads them. Only a new correction joins, at the end.
    """
    if shown and not still_hold(session, shown["labels"]):
        shown = {}
    found = session.scalars(_OF_PAIR, {"pair": pair_id}).all()
    for one in sorted(found, key=lambda one: one.import_id is None):
        known = {candidate["prompt"] for candidate in shown.get("candidates", [])}
        new = [c for c in one.candidates if c["prompt"] not in known and (not shown or LABELS in c["sources"])]
        if new and len(known) < MOST_SHOWN and still_hold(session, one.labels):
            shown = {
                "candidates": [*shown.get("candidates", []), *new][:MOST_SHOWN],
                "model_version": shown.get("model_version", one.model_version),
                "labels": shown.get("labels", {}) | one.labels,
            }
    return shown


def store(database: Database, result: Recovery) -> None:
    with database.write(lasting=False) as session:
        if not (pair_id := session.scalar(select(Pair.id).filter_by(key=result.pair_key))):
            return
        session.execute(delete(Suggestion).filter_by(pair_id=pair_id, import_id=None))
        session.add(
            Suggestion(
                pair_id=pair_id,
                candidates=list(map(asdict, result.candidates)),
                model_version=result.model_version,
                labels={example.key: example.rewrite_prompt for example in result.drawn_on},
            )
        )
