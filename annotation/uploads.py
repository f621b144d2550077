"""Files that the page has received and not yet used, and a first look at their rows."""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from secrets import token_hex
from typing import Any

from recover import InputError
from recover.files.columns import Columns, likely_column, map_columns
from recover.files.formats import Record, UnclearPart, records
from recover.files.hub import dataset_name
from recover.files.reader import dataset_records, is_bare_answer
from storage.database import Database

_KEPT_SECONDS = 24 * 3600
_PREVIEWED_ROWS, _ROWS_FOR_THE_HEADER = 5, 100


def new_upload(database: Database, name: str) -> tuple[str, Path]:
    """Its token, and where to write it."""
    root = database.folder / "uploads"
    for old in root.glob("*"):
        if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
    (folder := root / token_hex(16)).mkdir(parents=True)
    return folder.name, folder / (re.sub(r"[^\w.() -]", "_", name)[-60:].lstrip(".") or "upload")


def uploaded(database: Database, token: str) -> Path:
    folder = database.folder / "uploads" / token
    if not re.fullmatch("[0-9a-f]{32}", token) or not (path := next(folder.glob("*"), None)):
        raise InputError("That upload is gone. Choose the file again.")
    return path


def discard(database: Database, token: str) -> None:
    shutil.rmtree(uploaded(database, token).parent)


@dataclass(frozen=True)
class Source:
    """An upload, or else a dataset on the Hub. Never another file of the server."""

    database: Database
    token: str
    dataset: str

    @property
    def name(self) -> str:
        if self.token:
            return uploaded(self.database, self.token).name
        if not (name := dataset_name(self.dataset)):
            raise InputError("Choose a file, or give a dataset's name as OWNER/NAME.")
        return name

    def records(self, chosen: Columns) -> Iterator[Record]:
        return (
            records(uploaded(self.database, self.token), chosen) if self.token else dataset_records(self.name, chosen)
        )


@dataclass(frozen=True)
class Preview:
    header: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    mapping: dict[str, str | None] = field(default_factory=dict)
    """The column of each role, as far as it is clear."""
    problem: str = ""
    parts: Sequence[str] = ()
    only_answers: bool = False


def preview(source: Source, chosen: Columns, with_prompt: bool) -> Preview:
    try:
        found = list(islice(source.records(chosen), _ROWS_FOR_THE_HEADER))
    except UnclearPart as error:
        return Preview(problem="Choose which part to read.", parts=error.parts)
    except InputError as error:
        return Preview(problem=str(error))
    rows = [fields for _, fields in found if isinstance(fields, dict)]
    if not rows:
        return Preview(problem="Line {}: {}".format(*found[0]) if found else f"{source.name} has no rows.")
    header = list(dict.fromkeys(name for row in rows for name in row))
    if all(map(is_bare_answer, rows)):
        return Preview(header, rows[:_PREVIEWED_ROWS], only_answers=True)
    roles = ("original", "rewritten", "prompt")[: 2 + with_prompt]
    mapping = {role: getattr(chosen, role) or likely_column(header, role) for role in roles}
    try:
        map_columns(header, chosen, with_prompt)
    except InputError as error:
        return Preview(header, rows[:_PREVIEWED_ROWS], mapping, str(error))
    return Preview(header, rows[:_PREVIEWED_ROWS], mapping)
