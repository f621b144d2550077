"""Parses each file format into records, a row at a time. What a record means is `reader`'s business."""

import csv
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import chain, groupby, islice
from pathlib import Path
from statistics import median_low
from typing import Any, TextIO

from bs4.dammit import EncodingDetector, UnicodeDammit
from pydantic_core import to_json
from python_calamine import CalamineError, CalamineWorkbook

from recover.errors import InputError
from recover.files.columns import ABOUT, Columns, is_header, names_both_texts
from recover.files.spreadsheet import plain_cell

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000
MAX_ROWS = 1_000_000
_MAX_UNPACKED_BYTES = 4 * MAX_FILE_BYTES
# Programs leave commas unquoted where there is only one column.
_NO_SEPARATOR = "\x1f"
_SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 50
# Empty lines, comments, and the fence of a file copied from a chat. No line of JSON begins so.
_AROUND_JSON = re.compile(r"\s*(?:\Z|```|//|#)")
_LINES_THAT_SHOW_THE_ENCODING = 1000

# A row as parsed: its line, and its fields or what is wrong with it.
Record = tuple[int, dict[str, Any] | str]
_Cells = tuple[int, Sequence[str] | str]


def records(path: Path, chosen: Columns) -> Iterator[Record]:
    if not (parse := FORMATS.get(path.suffix.lower())):
        raise InputError(f"Cannot read {path.name}: use a .jsonl, .json, .csv, .tsv, .parquet or .xlsx file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB. Split it.")
    return parse(path, chosen)


@contextmanager
def _text(path: Path, newline: str | None) -> Iterator[TextIO]:
    with path.open("rb") as raw:
        sample = b"".join(islice((line for line in raw if not line.isascii()), _LINES_THAT_SHOW_THE_ENCODING))
    marked = EncodingDetector.strip_byte_order_mark(sample)[1]
    # The line end stands in for the lines that are plain ASCII.
    encoding = marked or UnicodeDammit(b"\n" + sample, user_encodings=["utf-8", "windows-1252"]).original_encoding
    mixed = InputError(f"{path.name} is partly UTF-8: it is cut off or mixes encodings. Save it again as UTF-8.")
    if not (encoding or "utf").startswith("utf"):
        if any(not line.isascii() and "\ufffd" not in line for line in sample.decode(errors="replace").split("\n")):
            raise mixed
        log.warning("%s is not UTF-8, and is read as %s.", path.name, encoding)
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeDecodeError as error:
        raise mixed from error


def _parse_json(text: str) -> Any:
    # pandas and Python write a missing value as NaN.
    return json.loads(text, parse_constant=lambda _: None)


def _json(path: Path, _: Columns) -> Iterator[Record]:
    with _text(path, None) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not _AROUND_JSON.match(line))
        first = list(islice(lines, 2))
        opening = first[0][1].strip() if first else ""
        one_document = opening.startswith("{") and (
            opening[-1] in "{[" or (len(first) == 1 and path.suffix.lower() == ".json")
        )
        if opening.startswith("[") or one_document:
            try:
                document = _parse_json("".join(line for _, line in chain(first, lines)))
            except (ValueError, RecursionError) as error:
                raise InputError(f"The file is not valid JSON: {error}") from error
            yield from ((number, _as_fields(item)) for number, item in enumerate(_items(document), 1))
            return
        for number, line in chain(first, lines):
            try:
                yield number, _as_fields(_parse_json(line.rstrip().removesuffix(",")))
            except (ValueError, RecursionError) as error:
                yield number, f"This is not valid JSON: {getattr(error, 'msg', 'nested too deeply')}."


def _items(document: Any) -> Iterable[Any]:
    """The rows of an array; of an object that wraps one; or of pandas' default, an object of columns."""
    if isinstance(document, list):
        return document
    if is_header(list(document), Columns()) and not any(isinstance(one, dict) for one in document.values()):
        return [document]
    wrapped = [one for one in document.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
    if len(wrapped) == 1:
        return wrapped[0]
    if document and all(isinstance(one, dict) for one in document.values()):
        if is_header(list(next(iter(document.values()))), Columns()):
            return document.values()
        numbers = dict.fromkeys(chain.from_iterable(document.values()))
        return ({name: column.get(number) for name, column in document.items()} for number in numbers)
    return [document]


def _as_fields(item: Any) -> dict[str, Any] | str:
    return item if isinstance(item, dict) else "This is not a JSON object."


def _separated(path: Path, chosen: Columns) -> Iterator[Record]:
    csv.field_size_limit(MAX_FILE_BYTES)
    with _text(path, "") as file:
        top = list(islice(file, _LINES_ABOVE_HEADER))
        if not top:
            return
        ways = {one: dict(_numbered(csv.reader(top, delimiter=one))) for one in _SEPARATORS}
        separator = max(ways, key=lambda one: _fitness(list(ways[one].values()), chosen))
        above, header = list(ways[separator].items())[_header_row(list(ways[separator].values()), chosen)]
        # "a, b" in the header means that the space belongs to the separator, not to the cells.
        spaced = top[above].count(separator) == top[above].count(f"{separator} ")
        above *= chosen.header
        usual = _fitness(list(ways[separator].values())[1:], chosen)[2]
        widths = {line: len(cells) for line, cells in ways[separator].items() if any(cells)}
        if chosen.has_no_originals and chosen.rewritten == "1" and _is_plain_lines(path, widths.values()):
            separator, above, header = _NO_SEPARATOR, min(widths, default=0), [""]
        elif len(header) == 1 and is_header(header, chosen):
            below = [width for line, width in widths.items() if line > above]
            if len(below) > 1 and min(below) == max(below) > 1 and not chosen.has_no_originals:
                raise InputError(
                    f"Line {above + 1} names one column, but each row below has {below[0]} cells. "
                    "Remove it if it is a title; if each row is one rewrite, add --original-column none."
                )
            separator = _NO_SEPARATOR
        rows = _unbroken(_cells(chain(top[above:], file), above, separator, spaced), len(header), usual)
        if ABOUT in header:
            rows = ((line, cells if isinstance(cells, str) else list(map(plain_cell, cells))) for line, cells in rows)
        yield from _table(rows, chosen)


def _is_plain_lines(path: Path, widths: Iterable[int]) -> bool:
    return path.suffix.lower() == ".txt" or len(set(widths)) > 1


def _numbered(reader: Any) -> Iterator[tuple[int, list[str]]]:
    above = 0
    for cells in reader:
        yield above, cells
        above = reader.line_num


def _cells(lines: Iterable[str], above: int, separator: str, spaced: bool) -> Iterator[_Cells]:
    last = ""
    reader = csv.reader((last := line for line in lines), delimiter=separator, skipinitialspace=spaced, strict=True)
    while True:
        line = above + reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num + above > line:
                raise InputError(
                    f"Line {line} opens a quote that is not closed properly ({_printable(error)})."
                ) from error
            # Many programs write tabs with no quoting, so a cell may start with quoted speech.
            unquoted = last.rstrip("\r\n").split(separator)
            yield line, unquoted if separator in ("\t", _NO_SEPARATOR) else f"A quote is not closed properly ({error})."


def _printable(error: csv.Error) -> str:
    return str(error).replace(f"'{_NO_SEPARATOR}'", "a line end")


def _unbroken(rows: Iterator[_Cells], width: int, usual: int) -> Iterator[_Cells]:
    """Rows may lack empty cells at their end. But a text with no quotes around it must not pass for several cells."""

    def is_short(row: _Cells) -> bool:
        return not isinstance(row[1], str) and 0 < len(row[1]) < width

    for short, group in groupby(rows, is_short):
        run = list(islice(group, width + _LINES_ABOVE_HEADER)) if short else []
        if len(run) > 1 and sum(len(cells) - 1 for _, cells in run) == width - 1:
            cause = f"Lines {run[0][0]} to {run[-1][0]} look like one row. Quote cells that hold a line break."
            run = [(line, cause) for line, _ in run]
        for line, cells in chain(run, group):
            too_long = not isinstance(cells, str) and len(cells) > max(width, usual) and any(cells)
            yield line, _too_many_cells(len(cells), width) if too_long else cells


def _too_many_cells(count: int, width: int) -> str:
    return f"This row has {count} cells, and the first {width}. Quote cells that hold the separator."


def _named_header(rows: Sequence[Sequence[str]], chosen: Columns) -> int | None:
    by_name = chosen.header and not any(name and name.isdecimal() for name in (chosen.original, chosen.rewritten))
    # A title such as "Rewrite" may stand above a header that names both texts.
    found = (at for names in (names_both_texts, is_header) for at, cells in enumerate(rows) if names(cells, chosen))
    return next(found, None) if by_name else None


def _fitness(rows: Sequence[Sequence[str]], chosen: Columns) -> tuple[int, int, int]:
    """The right separator shows the header, or else cuts the most rows into equally many cells."""
    width, count = next(iter(Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1)), (0, 0))
    named = _named_header(rows, chosen)
    return 0 if named is None else sum(map(bool, rows[named])), count, width


def _header_row(rows: Sequence[Sequence[str]], chosen: Columns) -> int:
    """The first row that names both texts, or else the first with several cells that is not a short title."""
    if (named := _named_header(rows, chosen)) is not None:
        return named
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    least = min(3, median_low([count for count in filled if count] or [0]))
    return next((number for number, count in enumerate(filled) if count >= least), 0)


def _table(rows: Iterator[_Cells], chosen: Columns) -> Iterator[Record]:
    header: list[str] = []
    for line, cells in rows:
        if isinstance(cells, str):
            yield line, cells
            continue
        stripped = [cell.strip() for cell in cells]
        if not any(stripped) or stripped in (header, ["```"]):
            continue
        if not header and chosen.header:
            header = stripped
            if repeated := [name for i, name in enumerate(header) if name and name in header[:i]]:
                raise InputError(
                    f"The header has {repeated[0][:40]!r} twice. Give the first row distinct column names, "
                    "or add --no-header if it is data."
                )
            continue
        header = header or [""] * len(cells)
        if any(stripped[len(header) :]):
            yield line, _too_many_cells(len(cells), len(header))
        else:
            padded = zip(header, chain(cells, [""] * len(header)), strict=False)
            yield line, {name or f"column {i}": cell for i, (name, cell) in enumerate(padded, 1)}


def _workbook(path: Path, chosen: Columns) -> Iterator[Record]:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable workbook: {error}") from error
    tops = {
        name: [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False, nrows=_LINES_ABOVE_HEADER)]
        for name, sheet in sheets.items()
        if sheet.height
    }
    if not tops:
        return
    with_pairs, with_rewrites = (
        [name for name, top in tops.items() if any(names(row, chosen) for row in top)]
        for names in (names_both_texts, is_header)
    )
    with_pairs = with_pairs or with_rewrites
    name = choose_part(path.name, "sheet", list(tops) if chosen.part else with_pairs or list(tops), chosen.part)
    above = _header_row(tops[name], chosen) * chosen.header
    rows = enumerate(sheets[name].to_python(skip_empty_area=False), 1)
    yield from _table(((line, list(map(_shown, row))) for line, row in islice(rows, above, None)), chosen)


def _shown(value: object) -> str:
    """A workbook keeps the id 7 as 7.0."""
    if isinstance(value, date | time | timedelta):
        return json.loads(to_json(value))
    return re.sub(r"\.0\Z", "", str(value)) if isinstance(value, float) else str(value)


class UnclearPart(InputError):
    def __init__(self, message: str, parts: Sequence[str]) -> None:
        super().__init__(message)
        self.parts = parts


def choose_part(source: str, noun: str, parts: Sequence[str], wanted: str | None) -> str:
    found = [part for part in parts if not wanted or part.casefold() == wanted.casefold()]
    if len(found) != 1:
        problem = f"no {noun} {wanted!r}" if wanted else f"more than one {noun}"
        raise UnclearPart(f"{source} has {problem}. Choose with --part: {', '.join(map(repr, parts[:50]))}.", parts)
    return found[0]


def _parquet(path: Path, _: Columns) -> Iterator[Record]:
    import pyarrow.parquet  # Takes a quarter of a second, which other formats should not pay.

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > _MAX_UNPACKED_BYTES:
                raise InputError(f"{path.name} unpacks to more than {_MAX_UNPACKED_BYTES // 10**6:,} MB. Split it.")
            rows = chain.from_iterable(batch.to_pylist() for batch in file.iter_batches(1000))
            for number, row in enumerate(rows, 1):
                yield number, {name: _storable(value) for name, value in row.items()}
    except pyarrow.ArrowException as error:
        raise InputError(f"{path.name} is not a readable Parquet file: {error}") from error


def _storable(value: object) -> Any:
    return value if isinstance(value, str | int | None) else _parse_json(to_json(value, bytes_mode="base64").decode())


FORMATS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    **dict.fromkeys([".csv", ".tsv", ".txt"], _separated),
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
