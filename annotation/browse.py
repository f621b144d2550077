"""Finding stored pairs, and reading one with its history. Votes stay private until their pair is settled."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import exists, func, select

from annotation.collection import find
from annotation.people import REVIEWER, Person
from annotation.review import stored_pair
from annotation.settling import BY_HAND, IS_SETTLED, LIVE, latest_id, overlap_of, settled_among, vote_count
from recover import InputError
from recover.pairs import check_note
from storage.database import Database
from storage.tables import APPROVED, LABELLED, OPEN, REVIEW, VOTE, Answer, Collection, Member, Pair

TWINS = "near-duplicates"
FILTERS = (OPEN, REVIEW, LABELLED, TWINS)
PAGE_SIZE = 25
_OPENING, _LONGEST_SEARCH, _MOST_TWINS = 200, 500, 20


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    """With `key`, `original`, `rewritten`, `prompt`, `author`, `state` and `twin_group`. Texts are cut short."""
    total: int
    number: int
    authors: list[str]
    grouped: bool

    @property
    def last(self) -> int:
        return max(1, -(-self.total // PAGE_SIZE))


def search(database: Database, name: str, text: str = "", only: str = "", author: str = "", number: int = 1) -> Page:
    """`text` is looked for in both texts, the label and the id."""
    check_note("The search", text + author, _LONGEST_SEARCH)
    if only and only not in FILTERS:
        raise InputError(f"There is no filter {only!r}.")
    with database.read() as session:
        collection = find(session, name)
        query = select(Member.id).filter_by(collection_id=collection.id)
        order: list[Any] = [Member.id]
        if only == TWINS:
            query, order = query.where(Member.twin_group.is_not(None)), [Member.twin_group, Member.id]
        elif only:
            query = query.where(Member.state == only)
        if author:
            query = query.where(exists().where(Answer.pair_id == Member.pair_id, Answer.author == author, LIVE))
        if text := text.strip():
            in_label = exists().where(Answer.pair_id == Member.pair_id, _holds(Answer.prompt, text), IS_SETTLED)
            in_texts = _holds(Pair.original_text, text) | _holds(Pair.rewritten_text, text)
            query = query.join(Pair).where((Member.own_id == text) | in_texts | in_label)
        ids = session.scalars(query.order_by(*order)).all()
        number = min(max(1, number), max(1, -(-len(ids) // PAGE_SIZE)))
        shown = (
            select(
                Pair.key,
                func.substr(Pair.original_text, 1, _OPENING).label("original"),
                func.substr(Pair.rewritten_text, 1, _OPENING).label("rewritten"),
                Answer.prompt,
                Answer.author,
                Member.state,
                Member.twin_group,
            )
            .join_from(Member, Pair)
            .outerjoin(Answer, Answer.id == latest_id(Member.pair_id, APPROVED))
            .where(Member.id.in_(ids[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]))
        )
        authors = sorted(session.scalars(select(Answer.author).where(BY_HAND, LIVE).distinct()))
        return Page(list(session.execute(shown.order_by(*order))), len(ids), number, authors, collection.grouped)


def _holds(column: Any, text: str) -> Any:
    return column.icontains(text, autoescape=True)


@dataclass(frozen=True)
class Detail:
    pair: Pair
    state: str
    collections: list[str]
    extra: dict[str, Any]
    label: Answer | None
    history: list[Answer]
    hidden: int
    """How many answers this person may not see yet."""
    twins: list[tuple[str, str]]
    """The key and the rewrite's opening of each near-duplicate."""
    next_to_review: str | None


def detail(database: Database, key: str, person: Person) -> Detail:
    with database.read() as session:
        pair = stored_pair(session, key)
        homes = session.execute(select(Member, Collection.name).join(Collection).where(Member.pair_id == pair.id)).all()
        answers = session.scalars(select(Answer).filter_by(pair_id=pair.id).order_by(Answer.id)).all()
        label, state = settled_among(answers), homes[0][0].state
        # A reviewer annotates too, and must not see the votes of a pair that may yet come to them.
        all_in = session.scalar(select(vote_count(pair.id) >= overlap_of(pair.id)))
        history = [
            one
            for one in answers
            if label or one.author == person.name or (person.may(REVIEWER) and (all_in or one.status != VOTE))
        ]
        others = select(Pair.key, func.substr(Pair.rewritten_text, 1, _OPENING)).join(Member).where(Pair.id != pair.id)
        twins = {
            (row[0], row[1]): None
            for member, _ in homes
            if member.twin_group
            for row in session.execute(
                others.where(
                    Member.collection_id == member.collection_id, Member.twin_group == member.twin_group
                ).limit(_MOST_TWINS)
            )
        }
        waiting = others.where(Member.collection_id.in_([member.collection_id for member, _ in homes]))
        following = waiting.where(Member.state == REVIEW).order_by(Member.id < homes[0][0].id, Member.id).limit(1)
        extra = {name: value for member, _ in reversed(homes) for name, value in member.extra.items()}
        names = [name for _, name in homes]
        hidden = len(answers) - len(history)
        return Detail(pair, state, names, extra, label, history, hidden, list(twins), session.scalar(following))
