"""The Recover tab."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import gradio as gr

from annotation import proposals
from annotation.desk import SAVED
from annotation.labels import save_correction, saved_prompt
from annotation.people import ANNOTATOR, Person
from recover import Example, InputError, Recovery
from recover.case import Case, Pair
from recover.interruption import Interrupted
from recover.pairs import check_prompt
from storage.tables import APPROVED
from ui.pages import proof_view
from ui.pages import recover_view as view
from ui.pages.access import hub_name
from ui.pages.charts import candidates_chart
from ui.pages.components import INTERNAL, STATIC, panel
from ui.pages.counter import IN_LINE, Counter
from ui.pages.markup import USER_ERRORS, Html, message
from ui.pages.pair_boxes import PairBoxes, pairs_in
from ui.pages.rate_limit import RECOVERING, SUGGESTING

EXAMPLES = json.loads((STATIC / "examples.json").read_bytes())

# The panel has no height until its first content arrives.
_REVEAL_PROOF = """() => setTimeout(
  () => document.querySelector('#proof').scrollIntoView({ behavior: 'smooth', block: 'center' }), 400
)"""

_Updates = Iterator[dict[Any, Any]]


@dataclass(frozen=True)
class Shown:
    """The answer on a page, and the case it belongs to."""

    case: Case
    result: Recovery

    @property
    def fitting(self) -> list[int]:
        """The places of the pairs that the answer is about."""
        everything = list(range(len(self.case.pairs)))
        return [place for place in everything if place not in self.result.misfits] or everything


def _corrected_pairs(case: Case, prompt: str, shown: Shown | None) -> Sequence[Pair]:
    """Those that a correction is about."""
    if not shown:
        return case.pairs
    if shown.case.key != case.key:
        raise InputError("The texts have changed since this answer. Recover again first.")
    if len(shown.result.misfits) == len(case.pairs) and any(one.prompt == prompt for one in shown.result.candidates):
        raise InputError("These pairs do not seem to share a prompt. Take one at a time, or type your own.")
    return [case.pairs[place] for place in shown.fitting]


class RecoverTab:
    def __init__(self, page: gr.Blocks, counter: Counter, models: gr.HTML) -> None:
        self._counter, self._service, self._models = counter, counter.service, models
        self._shown = gr.State()
        self._lay_out()
        self._connect(page)

    def _lay_out(self) -> None:
        self._boxes = PairBoxes()
        with gr.Row(elem_id="examples"):
            gr.HTML("Try an example:", padding=False, elem_id="examples-label")
            self._examples = [gr.Button(example["name"], size="sm", scale=0, min_width=0) for example in EXAMPLES]
            self._add = gr.Button("+ Add a pair with the same prompt", size="sm", scale=0, elem_id="add-pair")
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
        self._proof = panel("", "proof")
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
                    self._check = gr.Button("Check it", min_width=100, elem_id="check")
                    self._download = gr.Button("Download it", min_width=140)
                self._saved = panel("", "saved")
                self._file = gr.Textbox(visible=False)
            self._chart = gr.Plot(show_label=False, elem_id="chart", min_width=300)

    def _connect(self, page: gr.Blocks) -> None:
        texts = self._boxes.texts
        asked = [self._reference, *texts]
        results = [self._answer, self._proof, self._details, self._save, self._chart, self._correction, self._saved]
        in_line = {"outputs": [*results, self._shown, self._models], **IN_LINE, **INTERNAL}
        triggers = [self._go.click, *(box.submit for box in asked)]
        gr.on(triggers, self.show_answer, asked, trigger_mode="always_last", **in_line)
        for button, example in zip(self._examples, EXAMPLES, strict=True):
            fill = f"() => pairBoxes.fill({json.dumps(['', example['original'], example['rewritten']])}, {len(asked)})"
            button.click(None, None, asked, js=fill).then(self.show_answer, asked, **in_line)

        # On a phone the answer lies below the fold.
        reveal = "() => document.querySelector('#answer').scrollIntoView({ behavior: 'smooth', block: 'nearest' })"
        gr.on([button.click for button in (self._go, *self._examples)], None, js=reveal)

        corrected = [self._correction, self._shown, *texts]
        gr.on([self._save.click, self._correction.submit], self.save, corrected, self._saved, **INTERNAL)
        written = self._download.click(self.download, corrected, [self._file, self._saved], **INTERNAL)
        written.success(None, self._file, js=(STATIC / "download_correction.js").read_text(encoding="utf-8"))
        self._answer.submit(self.accept, [self._shown, *texts], [self._saved, self._correction], **INTERNAL)
        self._check.click(self.check, [self._correction, self._shown], trigger_mode="multiple", **in_line)
        self._answer.select(self.check_candidate, self._shown, trigger_mode="multiple", **in_line)

        gr.on([self._check.click, self._answer.select], None, js=_REVEAL_PROOF)

        self._boxes.connect(page, self._add, self._reference)
        page.unload(self._counter.leave)
        page.load(self.introduce, None, self._models, **INTERNAL)

    def introduce(self, request: gr.Request) -> str:
        return view.running_models(self._service, self._counter.access.may(request, ANNOTATOR))

    def _stream(self, request: gr.Request, updates: Callable[[Callable[[], bool]], _Updates]) -> _Updates:
        """An earlier request of the page stops, so that its answer never lands under newer texts."""
        with self._counter.attending(request) as has_left:
            try:
                for update in updates(has_left):
                    if has_left():
                        return
                    yield update
            except Interrupted:
                return

    def show_answer(self, request: gr.Request, reference: str, *texts: str) -> _Updates:
        yield from self._stream(request, partial(self._answering, request, (reference or "").strip(), texts))

    def _answering(
        self, request: gr.Request, reference: str, texts: Sequence[str], has_left: Callable[[], bool]
    ) -> _Updates:
        cleared = {self._details: gr.update(visible=False), self._shown: None, self._saved: "", self._proof: ""}
        try:
            case = Case.of(pairs_in(texts), reference)
            for_team = bool(person := self._counter.admit(request, RECOVERING, len(case.pairs)))
            yield cleared | {self._answer: view.working()}
            if not (result := self._service.prepared(case, for_team)):
                guess = self._service.first_answer(case, for_team)
                turn = self._counter.line.join(partial(self._service.recover, case, for_team), has_left)
                for ahead in self._counter.places(turn):
                    yield {self._answer: view.working(guess, ahead)}
                result = turn.result()
        except USER_ERRORS as error:
            yield cleared | {self._answer: message(error, "error")}
            return
        yield self._listing(request, result, person) | {
            self._details: gr.update(visible=True),
            self._correction: result.rewrite_prompt,
            self._shown: Shown(case, result),
            self._models: view.running_models(self._service, for_team),
        }

    def _listing(self, request: gr.Request, result: Recovery, person: Person | None) -> dict[Any, Any]:
        off = self._service.database.saving_is_off
        return {
            self._answer: view.answer(result, view.saving_terms(person, hub_name(request), off), can_save=not off),
            self._save: gr.update(visible=not off, value="Save correction" if person else "Suggest this prompt"),
            self._chart: gr.update(value=candidates_chart(result), visible=result.perplexity is not None),
        }

    def check(self, request: gr.Request, prompt: str, shown: Shown | None) -> _Updates:
        yield from self._stream(request, partial(self._checking, request, (prompt or "").strip(), shown))

    def check_candidate(self, request: gr.Request, shown: Shown | None, event: gr.EventData) -> _Updates:
        yield from self.check(request, str(event.value), shown)

    def _checking(
        self, request: gr.Request, prompt: str, shown: Shown | None, has_left: Callable[[], bool]
    ) -> _Updates:
        """Rank the prompt if it is new, show the words that it explains, and run it."""
        found: list[Html] = []

        def in_turn(work: Callable[[], Any], doing: str) -> Generator[dict[Any, Any], None, Any]:
            turn = self._counter.line.join(work, has_left)
            for ahead in self._counter.places(turn):
                yield {self._proof: proof_view.frame(prompt, [*found, view.waiting(doing, ahead)])}
            return turn.result()

        try:
            if not shown:
                raise InputError("Recover first, then check a prompt.")
            case = Case.of(shown.case.pairs, shown.case.reference, [prompt])
            person = self._counter.admit(request, RECOVERING, len(case.pairs))
            result = shown.result
            if all(one.prompt != prompt for one in result.candidates):
                result = yield from in_turn(partial(self._service.recover, case, bool(person)), "Ranking it.")
                yield self._listing(request, result, person)
            found.append(proof_view.standing(prompt, result, shown.fitting[0] if len(case.pairs) > 1 else None))
            original, rewritten = case.pairs[shown.fitting[0]]
            explaining = partial(self._service.explain, original, rewritten, prompt)
            found.append(proof_view.why((yield from in_turn(explaining, "Reading the rewrite."))))
            if original.strip():
                replaying = partial(self._service.replay, original, rewritten, prompt)
                found.append(proof_view.replayed((yield from in_turn(replaying, "Running it on the original."))))
        except USER_ERRORS as error:
            found.append(message(error, "error"))
        yield {self._proof: proof_view.frame(prompt, found)}

    def download(self, prompt: str, shown: Shown | None, *texts: str) -> tuple[str, str]:
        """The browser makes the file, so that no copy lies on the server."""
        try:
            check_prompt(prompt := (prompt or "").strip())
            pairs = _corrected_pairs(Case.of(pairs_in(texts)), prompt, shown)
        except USER_ERRORS as error:
            return "", message(f"Not downloaded. {error}", "error")
        return "".join(json.dumps(asdict(Example(*pair, prompt))) + "\n" for pair in pairs), ""

    def save(self, request: gr.Request, prompt: str, shown: Shown | None, *texts: str) -> str:
        try:
            pairs = _corrected_pairs(case := Case.of(pairs_in(texts)), prompt, shown)
            database, seen = self._service.database, shown.result if shown else None
            if not (person := self._counter.admit(request, SUGGESTING, len(pairs))):
                for pair in pairs:
                    proposals.propose(database, *pair, prompt, hub_name(request), seen)
                return message("Thank you. Your suggestion waits for review.", "success")
            replaced = sum(saved_prompt(database, *pair) not in (None, prompt.strip()) for pair in pairs)
            statuses = [save_correction(database, *pair, prompt, person, seen) for pair in pairs]
        except USER_ERRORS as error:
            return message(f"Not saved. {error}", "error")
        if unsettled := [status for status in statuses if status != APPROVED]:
            return message(SAVED[unsettled[0]], "success")
        if len(case.pairs) > 1:
            earlier = f" {replaced} of them had another label, which stays in the history." if replaced else ""
            return message(f"Saved for {len(pairs)} of {len(case.pairs)} pairs: “{prompt.strip()}”{earlier}", "success")
        return message(
            f"Saved: “{prompt.strip()}” It will lead the answer the next time you ask about this pair.", "success"
        )

    def accept(self, request: gr.Request, event: gr.EventData, shown: Shown | None, *texts: str) -> tuple[str, str]:
        return self.save(request, event.value, shown, *texts), event.value
