"""The Recover tab, and the `/recover` endpoint."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr

from annotation import proposals
from annotation.desk import SAVED
from annotation.labels import save_correction
from annotation.people import ANNOTATOR, Person
from annotation.service import Service
from recover import InputError, Recovery
from recover.interruption import Interrupted
from recover.pairs import check_pair, pair_key
from storage.tables import APPROVED
from ui.pages import recover_view as view
from ui.pages.access import Access, hub_name
from ui.pages.charts import candidates_chart
from ui.pages.components import INTERNAL, STATIC, panel
from ui.pages.line import LONGEST_LINE, Line
from ui.pages.markup import USER_ERRORS, message
from ui.pages.rate_limit import RECOVERING, SUGGESTING

EXAMPLES = json.loads((STATIC / "examples.json").read_bytes())
# More than the line holds, so that people wait where they can see their place, or are told that it is full.
HANDLERS_AT_ONCE = LONGEST_LINE + 8
_IN_LINE = {"concurrency_limit": HANDLERS_AT_ONCE, "concurrency_id": "line"}
_PLACE_SECONDS = 1
_ON_BORROWED_GPUS = 4


@dataclass(frozen=True)
class Shown:
    """The answer on a page, and the pair it belongs to."""

    key: str
    result: Recovery


class RecoverTab:
    def __init__(self, page: gr.Blocks, service: Service, access: Access, models: gr.HTML) -> None:
        self._service, self._access, self._models = service, access, models
        self._shown = gr.State()
        self._newest: dict[str, object] = {}
        """Each page's request in flight. An earlier one stops, so that its answer never lands under newer texts.

        So does that of a page that is closed.
        """
        self._line = Line(_ON_BORROWED_GPUS if service.borrowed else 1)
        self._lay_out()
        self._connect(page)
        gr.api(self.recover_api, api_name="recover", **_IN_LINE)

    def _lay_out(self) -> None:
        with gr.Row():
            self._original = _text_box("Original text", "The text before it was rewritten", "original")
            self._rewritten = _text_box("Rewritten text", "What the language model made of it", "rewritten")
        with gr.Row(elem_id="examples"):
            gr.HTML("Try an example:", padding=False, elem_id="examples-label")
            self._examples = [gr.Button(example["name"], size="sm", scale=0, min_width=0) for example in EXAMPLES]
        with gr.Row(elem_id="ask"):
            self._reference = gr.Textbox(
                label="Reference prompt (optional)",
                placeholder="The true prompt, to score against",
                max_lines=1,
                elem_id="reference",
                scale=3,
            )
            self._go = gr.Button("Recover the prompt", variant="primary", elem_id="go", min_width=220)
        self._answer = panel(view.empty(), "answer")
        with gr.Row(visible=False) as self._details:
            with gr.Column(min_width=300):
                self._correction = gr.Textbox(
                    label="Know better? Correct the prompt",
                    lines=1,
                    max_lines=5,
                    interactive=True,
                    elem_id="correction",
                )
                with gr.Row(elem_classes="buttons"):
                    self._save = gr.Button("Save correction", variant="primary", scale=2)
                    self._download = gr.Button("Download it", min_width=120)
                self._saved = panel("", "saved")
            self._chart = gr.Plot(show_label=False, elem_id="chart", min_width=300)

    def _connect(self, page: gr.Blocks) -> None:
        texts = [self._original, self._rewritten, self._reference]
        outputs = [
            self._answer,
            self._details,
            self._save,
            self._chart,
            self._correction,
            self._saved,
            self._shown,
            self._models,
        ]
        answering = {"inputs": texts, "outputs": outputs, **_IN_LINE, **INTERNAL}
        gr.on(
            [self._go.click, *(box.submit for box in texts)], self.show_answer, trigger_mode="always_last", **answering
        )
        for button, example in zip(self._examples, EXAMPLES, strict=True):
            fill = f"() => {json.dumps([example['original'], example['rewritten'], ''])}"
            button.click(None, None, texts, js=fill).then(self.show_answer, **answering)

        # On a phone the answer lies below the fold.
        reveal = "() => document.querySelector('#answer').scrollIntoView({ behavior: 'smooth', block: 'nearest' })"
        gr.on([button.click for button in (self._go, *self._examples)], None, js=reveal)

        pair = [self._original, self._rewritten, self._shown]
        gr.on(
            [self._save.click, self._correction.submit], self.save, [*pair, self._correction], self._saved, **INTERNAL
        )
        downloading = (STATIC / "download_correction.js").read_text(encoding="utf-8")
        self._download.click(None, [self._original, self._rewritten, self._correction], js=downloading)
        self._answer.submit(self.accept, pair, [self._saved, self._correction], **INTERNAL)

        page.unload(self.leave)
        page.load(self.introduce, None, self._models, **INTERNAL)
        page.load(
            None, None, texts, js="() => JSON.parse(localStorage.getItem('prompt-recovery-texts')) ?? ['', '', '']"
        )
        keep = "(...texts) => localStorage.setItem('prompt-recovery-texts', JSON.stringify(texts))"
        gr.on([box.change for box in texts], None, texts, None, js=keep)

    def _admit(self, request: gr.Request, action: str) -> Person | None:
        """The team's member, or None for a visitor who is within the rate limit."""
        if not (person := self._access.person(request)):
            self._access.limits.count(request, action)
        return person

    def introduce(self, request: gr.Request) -> str:
        return self._running(self._access.may(request, ANNOTATOR))

    def _running(self, for_team: bool) -> str:
        return view.running_models(self._service, for_team)

    def show_answer(
        self, original: str, rewritten: str, reference: str, request: gr.Request
    ) -> Iterator[dict[Any, Any]]:
        mine = self._newest[request.session_hash] = object()

        def has_left() -> bool:
            return self._newest.get(request.session_hash) is not mine

        try:
            for update in self._updates(original, rewritten, (reference or "").strip(), request, has_left):
                if has_left():
                    return
                yield update
        except Interrupted:
            return
        finally:
            if not has_left():
                self.leave(request)

    def leave(self, request: gr.Request) -> None:
        self._newest.pop(request.session_hash, None)

    def _updates(
        self, original: str, rewritten: str, reference: str, request: gr.Request, has_left: Callable[[], bool]
    ) -> Iterator[dict[Any, Any]]:
        cleared = {self._details: gr.update(visible=False), self._shown: None, self._saved: ""}
        try:
            check_pair(original, rewritten)
            for_team = bool(person := self._admit(request, RECOVERING))
            yield cleared | {self._answer: view.working()}
            if reference or not (result := self._service.prepared(original, rewritten, for_team)):
                guess = self._service.first_answer(original, rewritten, for_team)
                turn = self._line.join(
                    partial(self._service.recover, original, rewritten, reference, for_team), has_left
                )
                while not turn.done():
                    yield {self._answer: view.working(guess, self._line.ahead_of(turn))}
                    wait([turn], _PLACE_SECONDS)
                result = turn.result()
        except USER_ERRORS as error:
            yield cleared | {self._answer: message(error, "error")}
            return
        off = self._service.database.saving_is_off
        yield {
            self._answer: view.answer(result, view.saving_terms(person, hub_name(request), off), can_save=not off),
            self._details: gr.update(visible=True),
            self._save: gr.update(visible=not off, value="Save correction" if for_team else "Suggest this prompt"),
            self._chart: gr.update(value=candidates_chart(result), visible=result.perplexity is not None),
            self._correction: result.rewrite_prompt,
            self._shown: Shown(pair_key(original, rewritten), result),
            self._models: self._running(for_team),
        }

    def recover_api(self, original: str, rewritten: str, request: gr.Request) -> dict[str, Any]:
        """Ranked candidates for the prompt that turned `original` into `rewritten`, or an `error`."""
        try:
            for_team = bool(self._admit(request, RECOVERING))
            if not (result := self._service.prepared(original, rewritten, for_team)):
                result = self._line.join(partial(self._service.recover, original, rewritten, None, for_team)).result()
            return result.to_dict()
        except USER_ERRORS as error:
            return {"error": str(error)}

    def save(self, original: str, rewritten: str, shown: Shown | None, prompt: str, request: gr.Request) -> str:
        try:
            check_pair(original, rewritten)
            if shown and shown.key != pair_key(original, rewritten):
                raise InputError("The texts have changed since this answer. Recover again, then save.")
            correction, seen = (self._service.database, original, rewritten, prompt), shown.result if shown else None
            if not (person := self._admit(request, SUGGESTING)):
                proposals.propose(*correction, hub_name(request), seen)
                return message("Thank you. Your suggestion waits for review.", "success")
            status = save_correction(*correction, person, seen)
        except USER_ERRORS as error:
            return message(f"Not saved. {error}", "error")
        if status != APPROVED:
            return message(SAVED[status], "success")
        return message(
            f"Saved: “{prompt.strip()}” It will lead the answer the next time you ask about this pair.", "success"
        )

    def accept(
        self, original: str, rewritten: str, shown: Shown | None, event: gr.EventData, request: gr.Request
    ) -> tuple[str, str]:
        return self.save(original, rewritten, shown, event.value, request), event.value


def _text_box(label: str, placeholder: str, name: str) -> gr.Textbox:
    return gr.Textbox(
        label=label, placeholder=placeholder, lines=5, max_lines=10, autoscroll=False, min_width=300, elem_id=name
    )
