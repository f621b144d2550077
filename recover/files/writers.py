"""Writes rows as JSON Lines, Parquet, CSV or xlsx. Each file appears whole or not at all."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from recover.errors import InputError
from recover.files.jsonl import appearing, replacing, write_jsonl
from recover.files.spreadsheet import safe_cell

Rows = Iterable[dict[str, Any]]
# Each column's type. Finding them takes a pass over the rows, so only a format that needs them asks.
Fields = Callable[[], dict[str, type]]

_ROWS_IN_A_GROUP = 2000
_LONGEST_CELL, _MOST_SHEET_ROWS = 32_767, 1_048_575
# Past this, a float, which is all that a spreadsheet has, loses digits.
_LARGEST_NUMBER = 10**15


def field_types(rows: Rows) -> dict[str, type]:
    """A column of mixed or nested values is written as text."""
    seen: dict[str, set[type]] = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            too_large = type(value) is int and abs(value) >= _LARGEST_NUMBER
            seen[name].add(str if too_large else type(value))
    plain = {frozenset([kind]): kind for kind in (bool, int, float)} | {frozenset([int, float]): float}
    return {name: plain.get(frozenset(kinds - {type(None)}), str) for name, kinds in seen.items()}


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # One lone surrogate would otherwise block the whole file.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _typed(value: Any, kind: type) -> Any:
    return _text(value) if kind is str and value is not None else value


def _jsonl(out: Path, rows: Rows, _: Fields) -> None:
    write_jsonl(out, rows)


def _parquet(out: Path, rows: Rows, fields: Fields) -> None:
    import pyarrow.parquet

    kinds, rows = fields(), iter(rows)
    types = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}
    schema = pyarrow.schema([(_text(name), types[kind]) for name, kind in kinds.items()])
    with appearing(out) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as writer:
        while group := list(islice(rows, _ROWS_IN_A_GROUP)):
            columns = [[_typed(row.get(name), kind) for row in group] for name, kind in kinds.items()]
            writer.write_table(pyarrow.table(columns, schema=schema))


def _csv(out: Path, rows: Rows, fields: Fields) -> None:
    names = list(fields())
    with replacing(out) as file:
        file.write("\ufeff")  # Without it, Excel reads UTF-8 as its own code page.
        # Quoted throughout, so that a spreadsheet set to another separator cannot start a cell inside a text.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(map(safe_cell, names))
        writer.writerows([safe_cell(_typed(row.get(name), str) or "") for name in names] for row in rows)


def _xlsx(out: Path, rows: Rows, fields: Fields) -> None:
    import xlsxwriter

    kinds = fields()
    options = {"constant_memory": True, "tmpdir": out.parent, "use_zip64": True, "nan_inf_to_errors": True}
    with appearing(out) as partial, xlsxwriter.Workbook(partial, options) as workbook:
        sheet = workbook.add_worksheet("pairs")
        sheet.freeze_panes(1, 0)
        writers = {str: sheet.write_string, bool: sheet.write_boolean}
        for column, name in enumerate(kinds):
            sheet.write_string(0, column, _text(name))
        for number, row in enumerate(rows, 1):
            for column, (name, kind) in enumerate(kinds.items()):
                value = _typed(row.get(name), kind)
                if value is not None and writers.get(kind, sheet.write_number)(number, column, value):
                    raise InputError(
                        f"{name!r} of row {number:,} does not fit a sheet, which holds {_LONGEST_CELL:,} characters "
                        f"in a cell and {_MOST_SHEET_ROWS:,} rows. Export as JSON Lines, Parquet or CSV."
                    )


WRITERS = {".jsonl": _jsonl, ".parquet": _parquet, ".csv": _csv, ".xlsx": _xlsx}
