"""Results go to standard output; progress and messages go to standard error."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    _console(stderr=True).print(_printable(message), soft_wrap=True)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show(message: str) -> None:
    _console().print(_printable(message), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    _console().print(table)


def say_skipped(rows: Iterable[tuple[int, str]]) -> None:
    for line, cause in rows:
        say(f"Line {line}: {cause}")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields a function that takes a phase and the share of it done. In a log file, it writes every tenth."""
    console = _console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        last = ("", -1)

        def update(phase: str, done: float) -> None:
            nonlocal last
            if phase != last[0]:
                bar.reset(task, description=phase)
            bar.update(task, completed=done)
            if last != (last := (phase, int(done * 10))) and not console.is_terminal:
                say(f"{phase}: {done:.0%}")

        yield update
