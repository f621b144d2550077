"""The one reader of users' files and datasets. A bad row is reported, never fatal."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from recover.errors import InputError
from recover.files.columns import ABOUT, Columns, has_column, likely_column, map_columns, mapping_error, plain_name
from recover.files.formats import MAX_ROWS, Record, records
from recover.files.hub import dataset_name, download_dataset
from recover.pairs import check_pair, check_prompt

log = logging.getLogger(__name__)

_BATCH_FIELDS = (
    "candidates",
    "model_version",
    "expected_scs",
    "perplexity",
    "notes",
    "pair_key",
    "warnings",
    "misfits",
)


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    original: str = ""
    rewritten: str = ""
    prompt: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Every other column, such as the id."""
    error: str | None = None
    suggestion: dict[str, Any] | None = None
    """In place of a prompt, where the row is an answer of `batch`. Such a row may have no texts."""
    group: str | None = None
    """Rows of one group share a prompt."""

    @property
    def id(self) -> Any:
        return next((value for name, value in self.extra.items() if plain_name(name) == "id"), None)


def source_records(source: str | Path, chosen: Columns) -> Iterator[Record]:
    """`source` is a file, or as text also the name of a dataset on the Hub."""
    if Path(source).is_file() or not (name := isinstance(source, str) and dataset_name(source)):
        if not Path(source).is_file():
            raise InputError(f"There is no file {str(source)!r}.")
        return records(Path(source), chosen)
    return dataset_records(name, chosen)


def dataset_records(name: str, chosen: Columns) -> Iterator[Record]:
    whole = replace(chosen, part=None)
    rows = (fields for path in download_dataset(name, chosen.part) for _, fields in records(path, whole))
    return enumerate(rows, 1)


def read_rows(
    source: str | Path, chosen: Columns | None = None, with_prompt: bool = True, with_answers: bool = False
) -> list[Row]:
    chosen = chosen or Columns()
    return as_rows(source_records(source, chosen), Path(source).name, chosen, with_prompt, with_answers)


def as_rows(found: Iterator[Record], name: str, chosen: Columns, with_prompt: bool, with_answers: bool) -> list[Row]:
    """`with_answers` also reads the output of `batch`, which has no texts."""
    rows: list[Row] = []
    unmapped: list[str] = []
    names: dict[str, None] = {}
    mapped = False

    # Lines of a JSON file may spell their keys differently, so each set of keys is mapped on its own.
    @cache
    def mapping(header: tuple[str, ...]) -> Columns | str:
        try:
            # A row of a JSON file that has no label may leave its key out.
            return map_columns(header, chosen, with_prompt and (not chosen.prompt or has_column(header, chosen.prompt)))
        except InputError as error:
            unmapped.append(str(error))
            return str(error)

    def mapping_of(fields: dict[str, Any]) -> Columns | str:
        if isinstance(columns := mapping(tuple(fields)), str) and chosen == Columns(
            part=chosen.part, group=chosen.group
        ):
            return mapping(tuple(_without_padding(fields)))
        return columns

    for line, fields in islice(found, MAX_ROWS + 1):
        if isinstance(fields, str):
            rows.append(Row(line, error=fields))
        elif with_answers and is_bare_answer(fields):
            mapped = True
            rows.append(_bare_answer(line, fields))
        elif isinstance(columns := mapping_of(fields), str):
            rows.append(Row(line, extra=fields, error=columns))
        else:
            mapped = True
            names.update(dict.fromkeys(fields))
            rows.append(_row(line, fields, columns))
    if not rows:
        raise InputError(f"{name} has no rows.")
    if len(rows) > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    if not mapped:
        cause = unmapped[0] if unmapped else f"There is no readable row. Line {rows[0].line}: {rows[0].error}"
        raise InputError(f"{name}: {cause}")
    if with_prompt and chosen.prompt and names and not has_column(list(names), chosen.prompt):
        raise InputError(f"{name}: {mapping_error(list(names), 'prompt', chosen.prompt)}")
    if alone := sum(bool(row.rewritten and not row.original.strip()) for row in rows):
        log.warning("%s of %s rows have no original, so their rewrites stand alone.", f"{alone:,}", f"{len(rows):,}")
    return rows


def grouped_by(rows: Sequence[Row], column: str) -> list[Row]:
    """A row with nothing in the column stays alone."""
    names = list(dict.fromkeys(name for row in rows for name in row.extra))
    if not (wanted := [name for name in names if plain_name(name) == plain_name(column)]):
        found = ", ".join(repr(name[:40]) for name in names[:20]) or "none"
        raise InputError(f"There is no column {column!r} to group by. Beside the texts, the file has: {found}.")
    values = (next((row.extra[name] for name in wanted if row.extra.get(name) is not None), "") for row in rows)
    return [replace(row, group=str(value).strip() or None) for row, value in zip(rows, values, strict=True)]


def is_bare_answer(fields: dict[str, Any]) -> bool:
    names = set(map(plain_name, fields)) if len(fields) <= 2 else set()
    if names in ({"id", "rewrite_prompt"}, {"error"}, {"id", "error"}):
        return True
    return _is_answer(fields) and not likely_column(list(fields), "rewritten")


def _is_answer(fields: dict[str, Any]) -> bool:
    return "expected_scs" in fields and "rewrite_prompt" in fields and ABOUT not in fields


def _bare_answer(line: int, fields: dict[str, Any]) -> Row:
    fields = {plain_name(name): value for name, value in fields.items()}
    if "error" in fields:
        return Row(line, error=f"`batch` had no answer: {fields['error']}")
    if fields.get("fits_group") is False:
        return Row(line, error="This row did not fit its group, so the group's answer is no suggestion for it.")
    suggestion = _take_answer(fields, fields.pop("rewrite_prompt"))
    return Row(line, extra=fields, suggestion=suggestion)


def _take_answer(fields: dict[str, Any], prompt: Any) -> dict[str, Any]:
    return {name: fields.pop(name) for name in _BATCH_FIELDS if name in fields} | {"rewrite_prompt": prompt}


def _without_padding(fields: dict[str, Any]) -> dict[str, Any]:
    """Padding is an empty cell with no name above it."""
    return {name: value for name, value in fields.items() if value != "" or not name.startswith("column ")}


def _row(line: int, fields: dict[str, Any], columns: Columns) -> Row:
    answered = _is_answer(fields) and columns.prompt == "rewrite_prompt"
    original, rewritten, prompt = (
        fields.pop(name) if name else None for name in (columns.original, columns.rewritten, columns.prompt)
    )
    if isinstance(prompt, str):
        prompt = prompt.strip() or None
    try:
        check_pair(original, rewritten)
        if prompt is not None:
            check_prompt(prompt)
    except InputError as error:
        return Row(line, extra=fields, error=str(error))
    suggestion = _take_answer(fields, prompt) if answered and prompt else None
    extra = _without_padding(fields)
    return Row(line, original or "", rewritten or "", None if suggestion else prompt, extra, suggestion=suggestion)
