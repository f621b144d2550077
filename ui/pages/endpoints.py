"""The HTTP endpoints. Each returns an object, with `error` if it has no answer."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import gradio as gr

from annotation.people import ANNOTATOR
from recover import InputError
from recover.case import Case, checked_pairs
from ui.pages.counter import IN_LINE, Counter
from ui.pages.markup import USER_ERRORS
from ui.pages.rate_limit import RECOVERING

MOST_PAIRS = 100


class Endpoints:
    def __init__(self, counter: Counter) -> None:
        self._counter, self._service = counter, counter.service
        for endpoint in (self.recover, self.recover_group, self.score, self.replay, self.explain):
            gr.api(endpoint, api_name=endpoint.__name__, **IN_LINE)
        # It takes long, so it holds no place in the line. Others get the models between two of its clusters.
        gr.api(self.find_prompts, api_name="find_prompts")

    def recover(self, original: str, rewritten: str, request: gr.Request) -> dict[str, Any]:
        """Ranked candidates for the prompt that turned `original`, which may be empty, into `rewritten`."""
        return self.score([[original, rewritten]], [], request)

    def recover_group(self, pairs: list[list[str]], request: gr.Request) -> dict[str, Any]:
        """Ranked candidates for the one prompt behind several [original, rewrite] pairs."""
        return self.score(pairs, [], request)

    def score(self, pairs: list[list[str]], prompts: list[str], request: gr.Request) -> dict[str, Any]:
        """The candidates for one or more [original, rewrite] pairs, with your own prompts ranked among them."""

        def answer() -> dict[str, Any]:
            if isinstance(pairs, list) and len(pairs) > MOST_PAIRS:
                raise InputError(f"There are {len(pairs):,} pairs; the limit is {MOST_PAIRS}.")
            case = Case.of(pairs, typed=prompts)
            for_team = bool(self._counter.admit(request, RECOVERING, len(case.pairs)))
            if not (result := self._service.prepared(case, for_team)):
                result = self._counter.line.join(partial(self._service.recover, case, for_team)).result()
            return result.to_dict()

        return _or_error(answer)

    def replay(self, original: str, rewritten: str, prompt: str, request: gr.Request) -> dict[str, Any]:
        """What the model writes from `original` and `prompt`, and how close that is to `rewritten`."""
        return self._in_line(partial(self._service.replay, original, rewritten, prompt), request)

    def explain(self, original: str, rewritten: str, prompt: str, request: gr.Request) -> dict[str, Any]:
        """How much likelier `prompt` makes each word of `rewritten`."""
        return self._in_line(partial(self._service.explain, original, rewritten, prompt), request)

    def find_prompts(self, pairs: list[list[str]], request: gr.Request) -> dict[str, Any]:
        """Sort [original, rewrite] pairs into `clusters` that share a prompt, and name each. For the team only."""

        def answer() -> dict[str, Any]:
            self._counter.access.require(request, ANNOTATOR)
            return {"clusters": [one.to_dict() for one in self._service.find_prompts(checked_pairs(pairs))]}

        return _or_error(answer)

    def _in_line(self, work: Callable[[], Any], request: gr.Request) -> dict[str, Any]:
        def answer() -> dict[str, Any]:
            self._counter.admit(request, RECOVERING)
            return asdict(self._counter.line.join(work).result())

        return _or_error(answer)


def _or_error(answer: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return answer()
    except USER_ERRORS as error:
        return {"error": str(error)}
