"""The Dashboard tab: progress, agreement, and how good the first suggestion is."""

from typing import Any

import gradio as gr

from annotation import collection
from annotation.agreement import LEAST_AGREEMENT
from annotation.measures import Measures, measure
from annotation.people import REVIEWER
from ui.pages import charts
from ui.pages.access import Access
from ui.pages.components import INTERNAL, panel
from ui.pages.markup import USER_ERRORS, Html, heading, join, message, table, tiles
from ui.screens.widgets import no_pairs

_REMEMBERED = "(shown) => localStorage.getItem('prompt-recovery-collection')"


class DashboardTab:
    def __init__(self, tab: gr.Tab, access: Access) -> None:
        self._access = access
        self._collection = gr.Dropdown(label="Collection", allow_custom_value=True, elem_id="measured")
        self._summary = panel("", "summary")
        self._sections = []
        for name, title, explanation in (
            ("progress", "Progress", "Settled labels so far."),
            ("agreement", "Agreement", f"SCS between the answers to one pair. From {LEAST_AGREEMENT}, they settle it."),
            ("first", "The first suggestion", "How often people took it as it was, and its SCS with their answer."),
        ):
            with gr.Column(visible=False) as section:
                panel(heading(title, explanation), f"{name}-title")
                self._sections.append((section, gr.Plot(show_label=False, elem_id=f"{name}-chart")))
        self._people = panel("", "annotators")
        outputs = [self._collection, self._summary, self._people, *(one for both in self._sections for one in both)]
        tab.select(self.measure, self._collection, outputs, js=_REMEMBERED, **INTERNAL)
        self._collection.input(self.measure, self._collection, outputs, **INTERNAL)

    def measure(self, wanted: str | None, request: gr.Request) -> dict[Any, Any]:
        try:
            self._access.require(request, REVIEWER)
            if not (names := collection.names(self._access.database)):
                return {self._collection: gr.update(visible=False), self._summary: no_pairs()}
            name = wanted if wanted and wanted in names else names[-1]
            found = measure(self._access.database, name)
        except USER_ERRORS as error:
            return {self._summary: message(error, "error")}
        figures = [
            found.labels_by_day and charts.progress_chart(found.labels_by_day, found.progress.pairs),
            found.agreements and charts.agreement_chart(found.agreements, LEAST_AGREEMENT),
            found.versions and charts.first_suggestion_chart(found.versions),
        ]
        updates = {
            self._collection: gr.update(choices=names, value=name, visible=True),
            self._summary: _summary(found),
            self._people: _people(found),
        }
        for (section, plot), figure in zip(self._sections, figures, strict=True):
            updates |= {section: gr.update(visible=bool(figure)), plot: figure or None}
        return updates


def _summary(found: Measures) -> Html:
    agreement = f"{sum(found.agreements) / len(found.agreements):.2f}" if found.agreements else "–"
    return tiles(
        [
            (f"{found.progress.labelled:,}", f"labelled, of {found.progress.pairs:,}"),
            (f"{found.progress.review:,}", "need review"),
            (f"{found.progress.open:,}", "open"),
            (agreement, f"mean agreement, on {len(found.agreements):,} pairs"),
        ]
    )


def _people(found: Measures) -> Html:
    rows = [
        [name, f"{answers:,}", f"{accepted:.0%}", "–" if agreement is None else f"{agreement:.2f}"]
        for name, answers, accepted, agreement in found.people
    ]
    listed = table(["Name", "Answers", "Took a suggestion", "Agreement"], rows, "people")
    return join(
        [heading("People", "To revert one person's answers, filter by them on the Browse tab."), listed] if rows else []
    )
