"""JSON Lines files that the program writes itself."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from recover.errors import InputError


def _write(file: TextIO, records: Iterable[dict[str, Any]]) -> None:
    file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _open(path: Path, mode: str) -> Any:
    # backslashreplace turns a lone surrogate into its own JSON escape.
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """Where to write a file so that it appears whole or not at all."""
    partial = path.with_name(f".{path.name}.writing")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    with appearing(path) as partial, _open(partial, "w") as file:
        yield file


def write_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as file:
        _write(file, records)


def append_jsonl(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with _open(path, "a") as file:
        _write(file, records)


def resume_jsonl(path: Path, field: str) -> list[dict[str, Any]]:
    """The records appended so far. A last line that an interruption cut short is removed.

    A file whose records do not begin with `field` is someone else's, and is left as it is.
    """
    with path.open("a+b") as file:
        file.seek(0)
        content = file.read()
        whole, _, rest = content.rpartition(b"\n")
        lines = whole.splitlines()
        start = f'{{"{field}"'.encode()
        if not all(line.startswith(start) for line in lines) or not start.startswith(rest[: len(start)]):
            raise InputError(f"{path} was not written by this command. Move it, or name another file.")
        file.truncate(len(content) - len(rest))
    return [json.loads(line) for line in lines]


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]
