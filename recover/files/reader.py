"""The one reader of users' files: JSON Lines, JSON, CSV and TSV. A bad row is reported, never fatal."""

import csv
import io
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from recover.errors import InputError
from recover.files.columns import Columns, is_header, map_columns, plain_name
from recover.pairs import check_pair, check_prompt

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000
_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 50

# A row as parsed: its line, and its fields or what is wrong with it.
Record = tuple[int, dict[str, Any] | str]


@dataclass(frozen=True)
class Row:
    line: int
    original: str = ""
    rewritten: str = ""
    prompt: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Every other column, such as the id."""
    error: str | None = None

    @property
    def id(self) -> Any:
        return next((value for name, value in self.extra.items() if plain_name(name) == "id"), None)


def read_rows(path: Path, chosen: Columns | None = None, with_prompt: bool = True) -> list[Row]:
    chosen = chosen or Columns()
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt"):
        raise InputError(f"Cannot read {path.name}: use a .jsonl, .json, .csv or .tsv file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB. Split it.")
    content = path.read_bytes()
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if not (decoded.original_encoding or "utf").startswith("utf"):
        if not content.decode(errors="ignore").isascii():
            raise InputError(f"{path.name} is partly UTF-8: it is cut off or mixes encodings. Save it again as UTF-8.")
        log.warning("%s is not UTF-8, and is read as %s.", path.name, decoded.original_encoding)
    text = decoded.unicode_markup or ""
    records = list(_json_records(text) if "json" in suffix else _table_records(text, chosen))
    if not records:
        raise InputError(f"{path.name} has no rows.")
    if all(isinstance(fields, str) for _, fields in records):
        raise InputError(f"{path.name} has no readable row. Line {records[0][0]}: {records[0][1]}")

    # Lines of a JSON file may spell their keys differently, so each set of keys is mapped on its own.
    headers = dict.fromkeys(tuple(fields) for _, fields in records if isinstance(fields, dict))
    mappings = {header: _mapping(header, chosen, with_prompt) for header in headers}
    if all(isinstance(mapping, str) for mapping in mappings.values()):
        raise InputError(f"{path.name}: {next(iter(mappings.values()))}")
    return [
        Row(line, error=fields) if isinstance(fields, str) else _row(line, fields, mappings[tuple(fields)])
        for line, fields in records
    ]


def _mapping(header: tuple[str, ...], chosen: Columns, with_prompt: bool) -> Columns | str:
    try:
        return map_columns(header, chosen, with_prompt)
    except InputError as error:
        return str(error)


def _row(line: int, fields: dict[str, Any], columns: Columns | str) -> Row:
    if isinstance(columns, str):
        return Row(line, extra=fields, error=columns)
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
    return Row(line, original or "", rewritten or "", prompt, fields)


def _parse_json(text: str) -> Any:
    # pandas and Python write a missing value as NaN.
    return json.loads(text, parse_constant=lambda _: None)


def _json_records(text: str) -> Iterator[Record]:
    if text.lstrip().startswith("["):
        try:
            items = _parse_json(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The file is not valid JSON: {error}") from error
        yield from ((number, _as_fields(item)) for number, item in enumerate(items, 1))
        return
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            try:
                yield number, _as_fields(_parse_json(line))
            except (ValueError, RecursionError) as error:
                yield number, f"This is not valid JSON: {getattr(error, 'msg', 'nested too deeply')}."


def _as_fields(item: Any) -> dict[str, Any] | str:
    return item if isinstance(item, dict) else "This is not a JSON object."


def _table_records(text: str, chosen: Columns) -> Iterator[Record]:
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(text, newline="").readlines()
    above, separator = _find_header(lines, chosen)
    # "a, b" in the header means that the space belongs to the separator, not to the cells.
    spaced = bool(lines) and lines[above].count(separator) == lines[above].count(f"{separator} ")
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=spaced, strict=True)
    header: list[str] = []
    while True:
        line = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num + above > line:
                raise InputError(f"Line {line} opens a quote that is not closed properly ({error}).") from error
            yield line, f"A quote is not closed properly ({error})."
            continue
        if not header:
            header = [cell.strip() for cell in cells]
            _check_distinct(header)
        elif any(cell.strip() for cell in cells[len(header) :]):
            yield (
                line,
                f"This row has {len(cells)} cells, and the header {len(header)}. Quote cells that hold {separator!r}.",
            )
        elif any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != header:
            padded = zip(header, cells + [""] * len(header), strict=False)
            yield line, {name or f"column {i}": cell for i, (name, cell) in enumerate(padded, 1) if name or cell}


def _check_distinct(header: list[str]) -> None:
    if repeated := [name for i, name in enumerate(header) if name and name in header[:i]]:
        raise InputError(f"The header has {repeated[0][:40]!r} twice. Give the first row distinct column names.")


def _find_header(lines: list[str], chosen: Columns) -> tuple[int, str]:
    """(lines above it, separator). If no line names both texts, the first with content is taken, to be reported."""
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER)):
        for separator in _SEPARATORS:
            if is_header(next(csv.reader([line], delimiter=separator), []), chosen):
                return number, separator
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    return first, max(_SEPARATORS, key=lambda separator: "".join(lines[first : first + 1]).count(separator))
