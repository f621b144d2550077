"""Lets a caller stop a recovery between two steps of a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[Callable[[], bool]] = ContextVar("asked_to_stop", default=lambda: False)


class Interrupted(Exception):
    """The work was given up, because something else needs the models."""


@contextmanager
def interruptible(asked: Callable[[], bool]) -> Iterator[None]:
    token = _asked.set(asked)
    try:
        yield
    finally:
        _asked.reset(token)


def stop_if_asked() -> None:
    if _asked.get()():
        raise Interrupted
