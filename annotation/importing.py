"""Stores a file's rows in a collection, in one transaction."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from annotation import collection as collections
from annotation.labels import next_pair_id
from annotation.settling import restate
from recover import Candidate, InputError
from recover.files.columns import ABOUT, plain_name
from recover.files.reader import Row
from recover.pairs import check_prompt, digest, pair_key, storable
from storage.database import Database
from storage.tables import ACCEPTED, APPROVED, IMPORTED, PENDING, Answer, Import, Member, Pair, Repeat, Suggestion

CONFLICT = "This pair has another answer already. That one stays, and this prompt waits for review."
NO_ORIGINAL = "There is no original, so the rewrite stands alone."
_EXPORTED = {"original_text", "rewritten_text", "rewrite_prompt"}
_CANDIDATES = TypeAdapter(list[Candidate])
_MOST_CANDIDATES = 9
_INSERTED_AT_ONCE = 2000


@dataclass
class ImportReport:
    collection: str = ""
    number: int | None = None
    """What undoes it. None when nothing was added."""
    pairs: int = 0
    """New to the collection."""
    labels: int = 0
    suggestions: int = 0
    known: int = 0
    conflicts: list[int] = field(default_factory=list)
    skipped: list[tuple[int, str]] = field(default_factory=list)
    repeated: list[tuple[int, str]] = field(default_factory=list)
    """Lines whose pair came earlier in the file."""
    alone: list[int] = field(default_factory=list)
    """Lines with no original, in a file where others have one."""

    @property
    def summary(self) -> str:
        suggestions = f"Suggestions: {self.suggestions:,}. " if self.suggestions else ""
        return (
            f"New pairs: {self.pairs:,}. New labels: {self.labels:,}. {suggestions}Already known: {self.known:,}. "
            f"Pending: {len(self.conflicts):,}. Skipped: {len(self.skipped):,}."
        )

    @property
    def remarks(self) -> list[tuple[int, str]]:
        marked = [*((line, CONFLICT) for line in self.conflicts), *((line, NO_ORIGINAL) for line in self.alone)]
        return sorted([*self.skipped, *self.repeated, *marked])


def import_rows(
    database: Database, rows: Sequence[Row], author: str, collection: str = collections.DEFAULT, source: str = ""
) -> ImportReport:
    """Importing the same rows again adds nothing."""
    keys = [pair_key(row.original, row.rewritten) for row in rows]
    with database.write() as session:
        run = _Run(session, collection, author)
        for key, row in zip(keys, rows, strict=True):
            try:
                run.take(key, row)
            except InputError as error:
                run.report.skipped.append((row.line, str(error)))
        if len(run.report.skipped) == len(rows):
            raise InputError("No row can be imported. Line {}: {}".format(*run.report.skipped[0]))
        run.store(source)
    if any(row.original.strip() for row in rows):
        run.report.alone = [row.line for row in rows if row.rewritten and not row.original.strip()]
    return run.report


class _Run:
    """Sorts rows into what is new and what is known, then stores the new."""

    def __init__(self, session: Session, collection: str, author: str) -> None:
        self._session, self._author = session, author
        self._collection = collections.find_or_create(session, collection)
        self.report = ImportReport(self._collection.name)
        self._number = (session.scalar(select(func.max(Import.id))) or 0) + 1
        self._pair_ids = dict(session.execute(select(Pair.key, Pair.id)).all())
        self._next_pair_id = next_pair_id(session)
        self._members = set(session.scalars(select(Member.pair_id).filter_by(collection_id=self._collection.id)))
        self._seen: set[int] = set()
        self._answered: set[int] = set()
        self._prompts: set[tuple[int, str]] = set()
        answers = select(Answer.pair_id, Answer.prompt, Answer.status, Answer.withdrawn_at, Answer.import_id)
        for pair_id, prompt, status, withdrawn, imported in session.execute(answers):
            # An imported prompt that a reviewer withdrew must not come back with the same file.
            if status in (APPROVED, PENDING) and (imported or not withdrawn):
                self._prompts.add((pair_id, prompt))
            if not withdrawn:
                self._answered.add(pair_id)
        self._new: dict[Any, list[dict[str, Any]]] = {table: [] for table in (Pair, Member, Answer, Suggestion, Repeat)}

    def take(self, key: str, row: Row) -> None:
        if row.error:
            raise InputError(row.error)
        answer = _checked_answer(row.suggestion) if row.suggestion else None
        if row.rewritten:
            pair_id, added = self._take_pair(key, row)
        else:
            pair_id, added = self._answered_pair(row), False
        labelled = self._take_prompt(pair_id, row)
        suggested = self._take_suggestion(pair_id, answer) if answer else False
        if not (added or labelled or suggested):
            self.report.known += 1
            if pair_id in self._seen and row.rewritten:
                self.report.repeated.append((row.line, "The same pair comes earlier in the file, and is stored once."))
        if pair_id not in self._seen and (not added or (row.prompt and not labelled)) and row.rewritten:
            self._new[Repeat].append({"import_id": self._number, "pair_id": pair_id, "prompt": row.prompt})
        self._seen.add(pair_id)

    def _take_pair(self, key: str, row: Row) -> tuple[int, bool]:
        if key not in self._pair_ids:
            self._pair_ids[key], self._next_pair_id = self._next_pair_id, self._next_pair_id + 1
            texts = {"original_text": row.original, "rewritten_text": row.rewritten}
            self._new[Pair].append({"id": self._pair_ids[key], "key": key, **texts})
        if (pair_id := self._pair_ids[key]) in self._members:
            return pair_id, False
        self._members.add(pair_id)
        lot, own_id = collections.lot_of(key), None if row.id is None else storable(row.id)
        place = {"collection_id": self._collection.id, "pair_id": pair_id, "import_id": self._number}
        self._new[Member].append(place | {"lot": lot, "priority": lot, "own_id": own_id, "extra": _extra(row)})
        self.report.pairs += 1
        return pair_id, True

    def _take_prompt(self, pair_id: int, row: Row) -> bool:
        if not row.prompt or (pair_id, row.prompt) in self._prompts:
            return False
        status = PENDING if pair_id in self._answered else APPROVED
        if status == PENDING:
            self.report.conflicts.append(row.line)
        else:
            self.report.labels += 1
        self._answered.add(pair_id)
        self._prompts.add((pair_id, row.prompt))
        origin = {"pair_id": pair_id, "author": self._author, "import_id": self._number}
        self._new[Answer].append(origin | {"prompt": row.prompt, "status": status, **_provenance(row)})
        return True

    def _answered_pair(self, row: Row) -> int:
        """The stored pair that a line of `batch` answers."""
        if key := (row.suggestion or {}).get("pair_key"):
            found = [self._pair_ids[key]] if isinstance(key, str) and key in self._pair_ids else []
        else:
            found = self._by_own_id.get(storable(row.id), []) if row.id is not None else []
        if len(found) != 1:
            raise InputError(
                f"Several pairs of “{self._collection.name}” have the id {row.id}."
                if found
                else f"This answer has no texts, and fits no pair of “{self._collection.name}”. Import the pairs first."
            )
        return found[0]

    @cached_property
    def _by_own_id(self) -> dict[str | None, list[int]]:
        found = defaultdict(list)
        query = select(Member.pair_id, Member.own_id).filter_by(collection_id=self._collection.id)
        for pair_id, own_id in self._session.execute(query):
            found[own_id].append(pair_id)
        return found

    @cached_property
    def _suggested(self) -> set[str]:
        query = select(Suggestion.pair_id, Suggestion.candidates).where(Suggestion.import_id.is_not(None))
        return {digest(*row) for row in self._session.execute(query)}

    def _take_suggestion(self, pair_id: int, answer: dict[str, Any]) -> bool:
        if (mark := digest(pair_id, answer["candidates"])) in self._suggested:
            return False
        self._suggested.add(mark)
        self._new[Suggestion].append(answer | {"pair_id": pair_id, "import_id": self._number})
        self.report.suggestions += 1
        return True

    def store(self, source: str) -> None:
        if not (self._new[Member] or self._new[Answer] or self._new[Suggestion]):
            return
        self.report.number = self._number
        self._collection.grouped &= not self._new[Member]
        self._session.add(
            Import(
                id=self._number,
                collection_id=self._collection.id,
                source=storable(source),
                author=self._author,
                summary=self.report.summary,
            )
        )
        self._session.flush()
        for table, values in self._new.items():
            for first in range(0, len(values), _INSERTED_AT_ONCE):
                self._session.connection().execute(insert(table), values[first : first + _INSERTED_AT_ONCE])
        restate(self._session, self._seen)


def _checked_answer(answer: dict[str, Any]) -> dict[str, Any]:
    """Whatever a line of `batch` has been through, its first prompt is enough."""
    check_prompt(answer["rewrite_prompt"])
    try:
        candidates = [asdict(one) for one in _CANDIDATES.validate_python(answer.get("candidates"))][:_MOST_CANDIDATES]
    except ValidationError:
        candidates = []
    for candidate in candidates:
        check_prompt(candidate["prompt"])
    usable = candidates and all(math.isfinite(one["expected_scs"]) for one in candidates)
    first = {"prompt": answer["rewrite_prompt"].strip(), "perplexity": None, "expected_scs": None, "sources": ["batch"]}
    version = storable(answer.get("model_version") or "batch")[:100]
    return {"candidates": candidates if usable else [first], "model_version": version}


def _provenance(row: Row) -> dict[str, Any]:
    """An accepted suggestion stays one through an export, so that it never validates the version that made it."""
    about = row.extra.get(ABOUT)
    if isinstance(about, str):
        try:
            about = json.loads(about)
        except (ValueError, RecursionError):
            about = None
    about = about if isinstance(about, dict) else {}
    return {"kind": ACCEPTED if about.get("kind") == ACCEPTED else IMPORTED, "blind": about.get("blind") is True}


def _extra(row: Row) -> dict[str, Any]:
    """A column that was passed over for another may carry a name that exports need."""
    kept = ((name, value) for name, value in row.extra.items() if name != ABOUT)
    return {f"imported {name}" if plain_name(name) in _EXPORTED else name: value for name, value in kept}
