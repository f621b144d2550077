"""Where the page and the HTTP endpoints ask for the models: who is asking, their rate limit, and the line."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import gradio as gr

from annotation.people import Person
from annotation.service import Service
from ui.pages.access import Access
from ui.pages.line import LONGEST_LINE, Line

# More than the line holds, so that people wait where they can see their place, or are told that it is full.
HANDLERS_AT_ONCE = LONGEST_LINE + 8
IN_LINE: dict[str, Any] = {"concurrency_limit": HANDLERS_AT_ONCE, "concurrency_id": "line"}
_PLACE_SECONDS = 1
_ON_BORROWED_GPUS = 4


class Counter:
    def __init__(self, service: Service, access: Access) -> None:
        self.service, self.access = service, access
        self.line = Line(_ON_BORROWED_GPUS if service.borrowed else service.setup(for_team=False).at_once)
        self._newest: dict[str, object] = {}

    def admit(self, request: gr.Request, action: str, pairs: int = 1) -> Person | None:
        """The team's member, or None for a visitor who is within the rate limit."""
        if not (person := self.access.person(request)):
            self.access.limits.count(request, action, pairs)
        return person

    @contextmanager
    def attending(self, request: gr.Request) -> Iterator[Callable[[], bool]]:
        """Gives a test for whether the page has been closed, or has asked for something newer."""
        mine = self._newest[request.session_hash] = object()

        def has_left() -> bool:
            return self._newest.get(request.session_hash) is not mine

        try:
            yield has_left
        finally:
            if not has_left():
                self.leave(request)

    def leave(self, request: gr.Request) -> None:
        self._newest.pop(request.session_hash, None)

    def places(self, turn: Future[Any]) -> Iterator[int]:
        """How many are ahead, every second until the work is done."""
        while not turn.done():
            yield self.line.ahead_of(turn)
            wait([turn], _PLACE_SECONDS)
