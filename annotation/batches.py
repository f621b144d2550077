"""Answering a whole upload from the page: `batch`, run in the background. Its pairs are not stored."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from secrets import token_hex

from sqlalchemy import select, update

from recover import InputError
from recover.files.batch import Answering, run_batch, write_submission
from recover.files.jsonl import read_jsonl, write_jsonl
from recover.files.reader import Row
from recover.pairs import pair_key
from storage.database import Database
from storage.tables import Batch


class _Removed(Exception):
    pass


def _folder(database: Database, batch_id: str) -> Path:
    return database.folder / "batches" / batch_id


def start(database: Database, rows: Sequence[Row], source: str, author: str) -> None:
    batch = Batch(id=token_hex(16), source=source, author=author, rows=len(rows))
    (folder := _folder(database, batch.id)).mkdir(parents=True)
    write_jsonl(folder / "rows.jsonl", map(asdict, rows))
    with database.write(lasting=False) as session:
        session.add(batch)


def all_batches(database: Database) -> list[Batch]:
    """Newest first. Those whose files lie on another machine, or on a disk that was wiped, are left out."""
    with database.read() as session:
        stored = session.scalars(select(Batch).order_by(Batch.created_at.desc()))
        return [one for one in stored if _folder(database, one.id).exists()]


def _stored(database: Database, batch_id: str) -> Batch:
    if not (batch := next((one for one in all_batches(database) if one.id == batch_id), None)):
        raise InputError("These answers have been removed.")
    return batch


def remove(database: Database, batch_id: str) -> None:
    """Stops it, if it is running."""
    batch = _stored(database, batch_id)
    with database.write(lasting=False) as session:
        session.delete(session.get_one(Batch, batch.id))
    shutil.rmtree(_folder(database, batch.id), ignore_errors=True)


def _rows(database: Database, batch: Batch) -> list[Row]:
    return [Row(**row) for row in read_jsonl(_folder(database, batch.id) / "rows.jsonl")]


def pair_keys(database: Database, batch: Batch) -> set[str]:
    return {pair_key(row.original, row.rewritten) for row in _rows(database, batch)}


def run(database: Database, batch: Batch, recover: Answering, setup: str, at_once: int) -> None:
    """Carries on where an earlier run stopped."""

    def record(**values: object) -> None:
        with database.write(lasting=False) as session:
            if not session.connection().execute(update(Batch).filter_by(id=batch.id).values(values)).rowcount:
                raise _Removed

    out = _folder(database, batch.id) / "answers.jsonl"
    try:
        failed = run_batch(_rows(database, batch), out, recover, setup, lambda done: record(done=done), at_once)
        first = " The first is line {}: {}".format(*failed[0]) if failed else ""
        record(finished=True, message=f"{batch.rows - len(failed):,} answered, {len(failed):,} failed.{first}")
    except (_Removed, OSError, InputError) as error:
        with database.write(lasting=False) as session:
            session.execute(update(Batch).filter_by(id=batch.id).values(finished=True, message=f"Stopped: {error}"))


def write_answers(database: Database, batch_id: str, out: Path) -> None:
    """As `batch --out` would."""
    batch = _stored(database, batch_id)
    answers = _folder(database, batch.id) / "answers.jsonl"
    if not answers.exists():
        raise InputError("The answers are not ready.")
    if out.suffix == ".csv":
        write_submission(out, _rows(database, batch), read_jsonl(answers))
    else:
        shutil.copyfile(answers, out)
