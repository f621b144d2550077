"""Lets a caller stop a recovery between two steps of a model."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[Callable[[], bool]] = ContextVar("asked_to_stop", default=lambda: False)
_exiting = threading.Event()
_running: set[threading.Thread] = set()
_MOST_SECONDS_AT_EXIT = 10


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
    if _asked.get()() or _exiting.is_set():
        raise Interrupted


@contextmanager
def awaited_at_exit() -> Iterator[None]:
    """Python aborts if it ends while another thread is inside torch, even to free a tensor. So it halts here."""
    thread = threading.current_thread()
    outermost = thread not in _running
    _running.add(thread)
    try:
        if _exiting.is_set():
            raise Interrupted
        yield
    finally:
        if outermost:
            _running.discard(thread)
            if _exiting.is_set() and thread.daemon:
                threading.Event().wait()


@atexit.register
def _stop_all() -> None:
    _exiting.set()
    deadline = time.monotonic() + _MOST_SECONDS_AT_EXIT
    while _running and time.monotonic() < deadline:
        time.sleep(0.01)
