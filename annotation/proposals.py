"""Visitors' corrections. They wait apart from the pairs, so nothing but a reviewer's list can reach them."""

from dataclasses import asdict

from sqlalchemy import delete, func, select

from annotation import labels, settling
from recover import InputError, Recovery
from recover.pairs import check_pair, check_prompt, digest, pair_key
from storage.database import Database
from storage.tables import Proposal

COLLECTION = "visitors"
ANONYMOUS = "(visitor)"
MOST_WAITING, _MOST_CHARACTERS = 1000, 20_000_000


def propose(
    database: Database, original: str, rewritten: str, prompt: str, author: str | None, shown: Recovery | None
) -> None:
    check_pair(original, rewritten)
    check_prompt(prompt)
    key, prompt, author = pair_key(original, rewritten), prompt.strip(), author or ANONYMOUS
    size = func.length(Proposal.original_text) + func.length(Proposal.rewritten_text)
    with database.write() as session:
        count, characters = session.execute(select(func.count(), func.coalesce(func.sum(size), 0))).one()
        if count >= MOST_WAITING or characters >= _MOST_CHARACTERS:
            raise InputError("Too many suggestions are waiting for review. You can still download yours.")
        session.merge(
            Proposal(
                id=digest(key, prompt, author),
                pair_key=key,
                original_text=original,
                rewritten_text=rewritten,
                prompt=prompt,
                author=author,
                candidates=list(map(asdict, shown.candidates)) if shown else [],
                model_version=shown.model_version if shown else "",
            )
        )


def waiting(database: Database, most: int) -> tuple[list[tuple[Proposal, str | None]], int]:
    """The oldest, each with its pair's present label; and how many there are."""
    with database.read() as session:
        oldest = session.scalars(select(Proposal).order_by(Proposal.created_at).limit(most)).all()
        total = session.scalar(select(func.count(Proposal.id))) or 0
    return [(one, labels.saved_prompt(database, one.original_text, one.rewritten_text)) for one in oldest], total


def approve(database: Database, proposal_id: str) -> None:
    """It becomes the pair's label, under its author's name."""
    with database.write() as session:
        if not (proposal := session.get(Proposal, proposal_id)):
            raise InputError("Someone has dealt with this suggestion already.")
        pair = labels.find_or_add_pair(session, proposal.original_text, proposal.rewritten_text, COLLECTION)
        shown = settling.Shown(proposal.candidates, proposal.model_version)
        settling.decide(session, pair.id, proposal.prompt, proposal.author, shown)
        session.delete(proposal)


def reject(database: Database, proposal_ids: list[str]) -> None:
    with database.write() as session:
        session.execute(delete(Proposal).where(Proposal.id.in_(proposal_ids[:MOST_WAITING])))
