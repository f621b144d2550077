"""JSON Lines files that the program writes itself."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO


def _write(file: TextIO, records: Iterable[dict[str, Any]]) -> None:
    file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _open(path: Path, mode: str) -> Any:
    # backslashreplace turns a lone surrogate into its own JSON escape.
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a text file that appears whole or not at all."""
    partial = path.with_name(f".{path.name}.writing")
    try:
        with _open(partial, "w") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as file:
        _write(file, records)


def append_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with _open(path, "a") as file:
        _write(file, records)


def resume_jsonl(path: Path) -> list[dict[str, Any]]:
    """The records appended so far. A last line that an interruption cut short is removed."""
    with path.open("a+b") as file:
        file.seek(0)
        content = file.read()
        whole = content[: content.rfind(b"\n") + 1]
        records = [json.loads(line) for line in whole.splitlines()]
        file.truncate(len(whole))
    return records
