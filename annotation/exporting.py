"""Writes stored pairs out, a row at a time. Votes are left out until their pair is settled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotation.collection import find
from annotation.settling import IS_DISPUTED, latest_id
from recover import InputError
from recover.files.columns import ABOUT
from recover.files.hub import dataset_name, upload_dataset
from recover.files.writers import WRITERS, Fields, field_types
from recover.stages.wording import gist
from storage.database import Database
from storage.tables import APPROVED, PENDING, Answer, Member, Pair

PAIRS, COMPLETION, PREFERENCE = LAYOUTS = "pairs", "prompt-completion", "preference"
_TEXTS = ("original_text", "rewritten_text", "rewrite_prompt")


@dataclass
class Exported:
    rows: int = 0
    labelled: int = 0


def export_pairs(database: Database, out: Path, scope: str | None = None, layout: str = PAIRS) -> Exported:
    """The file's name decides its format. `scope` is a collection's name."""
    if not (write := WRITERS.get(out.suffix.lower())):
        raise InputError(f"Cannot write {out.name}: name a .jsonl, .parquet, .csv or .xlsx file.")
    if not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: it must be a file in an existing folder.")
    if layout not in LAYOUTS:
        raise InputError(f"There is no layout {layout!r}. Choose from: {', '.join(LAYOUTS)}.")
    exported = Exported()

    def counted(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for row in rows:
            exported.rows += 1
            exported.labelled += layout != PAIRS or row["rewrite_prompt"] is not None
            yield row

    with database.read() as session:
        members = select(Member.pair_id, Member.extra).order_by(Member.pair_id, Member.id)
        if scope:
            members = members.filter_by(collection_id=find(session, scope).id)
        rows, fields = (_pairs if layout == PAIRS else _for_trl)(session, members, layout)
        write(out, counted(rows), fields)
    return exported


def export_to_hub(database: Database, name: str, scope: str | None, layout: str, public: bool) -> str:
    """Return the dataset's address."""
    if not (repository := dataset_name(name)):
        raise InputError(f"{name!r} is not a dataset's name, which looks like OWNER/NAME.")
    with database.scratch() as folder:
        if not export_pairs(database, file := Path(folder, "train.parquet"), scope, layout).rows:
            raise InputError("There are no rows to export.")
        return upload_dataset(repository, file, public)


def _with_labels(session: Session, members: Any, *columns: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each pair once, with its other columns from all its collections; the earliest import's win."""
    query = (
        members.add_columns(Pair.original_text, Pair.rewritten_text, Answer.prompt, *columns)
        .join(Pair, Pair.id == Member.pair_id)
        .outerjoin(Answer, Answer.id == latest_id(Member.pair_id, APPROVED))
    )
    found = session.connection().execute(query.execution_options(yield_per=1000))
    for _, group in groupby(found, lambda row: row[0]):
        first, *others = group
        extra = first.extra
        for other in others:
            extra = other.extra | extra
        yield extra, first


def _pairs(session: Session, members: Any, _: str) -> tuple[Iterator[dict[str, Any]], Fields]:
    pending = defaultdict(list)
    waiting = select(Answer.pair_id, Answer.prompt).where(Answer.status == PENDING, IS_DISPUTED).order_by(Answer.id)
    for pair_id, prompt in session.execute(waiting):
        pending[pair_id].append(prompt)

    def rows() -> Iterator[dict[str, Any]]:
        details = (Answer.author, Answer.kind, Answer.blind, Answer.model_version, Answer.created_at)
        for extra, row in _with_labels(session, members, *details):
            about = row.prompt and {
                "author": row.author,
                "status": APPROVED,
                "kind": row.kind,
                "blind": row.blind,
                "model_version": row.model_version,
                "saved_at": f"{row.created_at.isoformat(timespec='seconds')}Z",
                "pending_prompts": [prompt for prompt in pending.get(row.pair_id, []) if prompt != row.prompt],
            }
            yield extra | dict(zip(_TEXTS, row[2:5], strict=True)) | {ABOUT: about}

    def fields() -> dict[str, type]:
        return field_types(extra for _, extra in session.execute(members)) | dict.fromkeys([*_TEXTS, ABOUT], str)

    return rows(), fields


def _for_trl(session: Session, members: Any, layout: str) -> tuple[Iterator[dict[str, Any]], Fields]:
    def rows() -> Iterator[dict[str, Any]]:
        for _, row in _with_labels(session, members, Answer.candidates):
            if not row.prompt:
                continue
            original = f"Original: {row.original_text}\n\n" if row.original_text.strip() else ""
            asked = f"{original}Rewrite: {row.rewritten_text}\n\nInstruction:"
            # TRL joins prompt and completion with nothing between them.
            if layout == COMPLETION:
                yield {"prompt": asked, "completion": f" {row.prompt}"}
                continue
            for rejected in (candidate["prompt"] for candidate in row.candidates):
                if gist(rejected) != gist(row.prompt):
                    yield {"prompt": asked, "chosen": f" {row.prompt}", "rejected": f" {rejected}"}

    names = ["prompt", "completion"] if layout == COMPLETION else ["prompt", "chosen", "rejected"]
    return rows(), lambda: dict.fromkeys(names, str)
