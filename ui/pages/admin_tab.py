"""The Admin tab: labels, retraining, versions and the data map. All it shows is read from the database."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from plotly.io.json import to_json_plotly

from annotation import collection, jobs, labels, versions
from annotation.people import ADMIN
from annotation.readiness import readiness
from annotation.service import Service
from recover.pairs import digest
from ui.pages import admin_view as view
from ui.pages.access import Access, NotAllowed
from ui.pages.charts import data_map_chart, loss_chart
from ui.pages.components import INTERNAL, panel, screen_element
from ui.pages.markup import USER_ERRORS, heading, message
from ui.pages.recover_view import running_models
from ui.screens import team, version_upload
from ui.wording import STAGE1_FIRST

_REFRESH_SECONDS = 2
_ALL = ("All collections", "")
Updates = dict[Any, Any]


class JobControls:
    """The buttons and status of one kind of job."""

    def __init__(self, kind: str, label: str, variant: str) -> None:
        self.kind, self.label = kind, label
        with gr.Row(elem_classes="buttons"):
            self.start = gr.Button(label, variant=variant, scale=0, min_width=220)
            self.resume = gr.Button("Resume", variant="primary", visible=False, scale=0, min_width=140)
            self.cancel = gr.Button("Cancel", variant="stop", visible=False, scale=0, min_width=140)
        self.problem = panel("", f"{kind.replace(' ', '-')}-problem")
        self.status = panel("", f"{kind.replace(' ', '-')}-status")
        self.outputs = [self.start, self.resume, self.cancel, self.problem, self.status]


class AdminTab:
    def __init__(
        self, tab: gr.Tab, other_tabs: list[gr.Tab], service: Service, access: Access, models: gr.HTML
    ) -> None:
        self._service, self._access, self._models = service, access, models
        self._database, self._profile = service.database, service.profile
        self._sent = gr.State({})
        self._timer = gr.Timer(_REFRESH_SECONDS, active=False)
        self._lay_out()
        self._controls = {one.kind: one for one in (self._stage1, self._retraining, self._mapping)}
        self._connect(tab, other_tabs)

    def _lay_out(self) -> None:
        self._locked = panel("", "locked")
        with gr.Column(visible=False, elem_id="admin") as self._content:
            panel(screen_element(team.screen), "team")
            panel(
                heading("Corrections", "Saved on the Recover and Annotate tabs, or imported."),
                "labels-title",
            )
            self._labels = panel("", "labels")

            panel(
                heading(
                    "Retrain",
                    "Trains a version on your corrections while recovery goes on. It serves only if it is better.",
                ),
                "retrain-title",
            )
            with gr.Row(elem_id="training-settings"):
                self._minutes = gr.Number(jobs.DEFAULT_MINUTES, label="Time budget in minutes", elem_id="minutes")
                self._scope = gr.Dropdown(
                    [_ALL], value="", label="Labels of", allow_custom_value=True, min_width=220, elem_id="scope"
                )
            self._outlook = panel("", "outlook")
            with gr.Column(visible=False) as self._untrained:
                panel(message(STAGE1_FIRST, "warning"), "stage-1-advice")
                self._stage1 = JobControls(jobs.STAGE1, "Train stage 1", "secondary")
            self._retraining = JobControls(jobs.RETRAIN, "Retrain", "primary")
            self._losses = gr.Plot(show_label=False, visible=False, elem_id="losses")
            self._comparison = panel("", "comparison")

            panel(
                heading(
                    "Versions",
                    "Serve an earlier one to roll back. Visitors get only the one you publish. "
                    "A download opens here, elsewhere, or with plain peft.",
                ),
                "versions-title",
            )
            self._versions = panel("", "versions")
            panel(screen_element(version_upload.screen), "version-upload")
            self._versions_problem = panel("", "versions-problem")

            panel(
                heading("Data map", "Finds labels that are probably wrong, within the time budget above."),
                "map-title",
            )
            self._mapping = JobControls(jobs.DATA_MAP, "Draw the data map", "secondary")
            self._map = gr.Plot(show_label=False, visible=False, elem_id="map")
            self._doubtful = panel("", "doubtful")

    def _connect(self, tab: gr.Tab, other_tabs: list[gr.Tab]) -> None:
        outputs = [
            *(self._sent, self._models, self._locked, self._content, self._labels, self._outlook, self._losses),
            *(self._comparison, self._versions, self._versions_problem, self._map, self._doubtful),
            *(self._untrained, self._scope),
            *(output for controls in self._controls.values() for output in controls.outputs),
        ]
        inputs = [self._minutes, self._scope, self._sent]
        gr.on([tab.select, self._timer.tick], self.refresh, inputs, outputs, **INTERNAL)
        tab.select(self.start_watching, None, self._timer, **INTERNAL)
        gr.on([other.select for other in other_tabs], self.stop_watching, None, self._timer, **INTERNAL)
        for controls in self._controls.values():
            kind = gr.State(controls.kind)
            for button, handler in (
                (controls.start, self.start),
                (controls.resume, self.resume),
                (controls.cancel, self.cancel),
            ):
                button.click(handler, [kind, *inputs], outputs, **INTERNAL)
        self._versions.submit(self.serve_version, inputs, outputs, **INTERNAL)

    def start_watching(self, request: gr.Request) -> gr.Timer:
        return gr.Timer(active=self._access.may(request, ADMIN))

    def stop_watching(self) -> gr.Timer:
        return gr.Timer(active=False)

    def start(self, kind: str, minutes: float | None, scope: str, sent: Updates, request: gr.Request) -> Updates:
        return self._act(
            lambda: jobs.start(self._database, self._profile, kind, minutes, scope),
            self._problem(kind),
            minutes,
            scope,
            sent,
            request,
        )

    def resume(self, kind: str, minutes: float | None, scope: str, sent: Updates, request: gr.Request) -> Updates:
        return self._act(lambda: jobs.resume(self._database, kind), self._problem(kind), minutes, scope, sent, request)

    def cancel(self, kind: str, minutes: float | None, scope: str, sent: Updates, request: gr.Request) -> Updates:
        return self._act(lambda: jobs.stop(self._database), self._problem(kind), minutes, scope, sent, request)

    def serve_version(
        self, minutes: float | None, scope: str, sent: Updates, event: gr.EventData, request: gr.Request
    ) -> Updates:
        choose = versions.publish if getattr(event, "action", None) == "publish" else versions.serve_version
        return self._act(
            lambda: choose(self._database, self._profile, event.value),
            self._versions_problem,
            minutes,
            scope,
            sent,
            request,
        )

    def _problem(self, kind: str) -> gr.HTML:
        return self._controls[kind].problem

    def _act(
        self,
        act: Callable[[], object],
        problem: gr.HTML,
        minutes: float | None,
        scope: str,
        sent: Updates,
        request: gr.Request,
    ) -> Updates:
        try:
            self._access.require(request, ADMIN)
            act()
        except USER_ERRORS as error:
            return {problem: message(error, "error")}
        return self.refresh(minutes, scope, sent, request) | {problem: ""}

    def refresh(self, minutes: float | None, scope: str, sent: Updates, request: gr.Request) -> Updates:
        """Sends only what changed: redrawing the rest would take the keyboard focus and a chart's hover away."""
        if not self._access.may(request, ADMIN):
            return {self._locked: message(NotAllowed(ADMIN))}
        current = self._everything(minutes or jobs.DEFAULT_MINUTES, scope)
        marks = {component._id: digest(to_json_plotly(value)) for component, value in current.items()}
        changed = {
            component: value for component, value in current.items() if marks[component._id] != sent.get(component._id)
        }
        return changed | {self._sent: marks}

    def _everything(self, minutes: float, scope: str) -> Updates:
        database, profile = self._database, self._profile
        names = collection.names(database)
        ready = readiness(database, profile, scope if scope in names else None)
        current = jobs.latest(database)
        busy = current is not None and current.status == jobs.RUNNING
        latest = {kind: jobs.latest(database, kind) for kind in self._controls}
        retraining, mapping = latest[jobs.RETRAIN], latest[jobs.DATA_MAP]
        losses = retraining.losses if retraining else []
        points = mapping.result.get("points", []) if mapping else []
        updates: Updates = {
            self._content: gr.update(visible=True),
            self._scope: gr.update(choices=[_ALL, *zip(names, names, strict=True)]),
            self._untrained: gr.update(visible=ready.lacks_stage1),
            self._models: running_models(self._service),
            self._labels: view.labels_summary(labels.counts(database), ready),
            self._outlook: view.outlook(ready, minutes),
            self._losses: gr.update(visible=bool(losses), value=loss_chart(losses) if losses else None),
            self._comparison: view.comparison(retraining),
            self._versions: view.versions_table(
                versions.cards(database, profile),
                versions.serving_id(database, profile),
                versions.published_id(database, profile),
                versions.retired_ids(database, profile),
            ),
            self._map: gr.update(visible=bool(points), value=data_map_chart(points) if points else None),
            self._doubtful: view.doubtful_labels(points) if points else "",
        }
        for kind, job in latest.items():
            controls = self._controls[kind]
            resumable = jobs.can_resume(database, profile, controls.kind)
            blocked = busy or (controls is self._retraining and bool(ready.shortfall))
            updates |= {
                controls.start: gr.update(interactive=not blocked, value="Start over" if resumable else controls.label),
                controls.resume: gr.update(visible=resumable, interactive=not busy),
                controls.cancel: gr.update(visible=job is not None and job.status == jobs.RUNNING),
                controls.status: view.job_status(job),
            }
        return updates
