"""The Data tab's first part: choose a file, check its columns, and import it or have it answered."""

import json
import re
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel

from annotation import batches, uploads
from annotation.importing import ImportReport, import_rows
from annotation.people import ADMIN, ANNOTATOR
from recover.files.columns import NO_ORIGINAL, Columns
from recover.files.formats import FORMATS, MAX_FILE_BYTES
from recover.files.reader import Row, as_rows, grouped_by
from ui.pages.markup import Html, heading, hint, join, message, table, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button, labelled, select

screen = Screen("importing")

_ROLES = {"original": "Original", "rewritten": "Rewrite", "prompt": "Prompt"}
# No column can have this name, because names lose their outer spaces.
_NONE = " none "
_WITHOUT = {"prompt": {_NONE: "None"}, "original": {NO_ORIGINAL: "None: only rewrites"}}
_CELL_CHARACTERS, _SHOWN_COLUMNS, _SHOWN_CAUSES = 120, 12, 200
_OPTION_ADVICE = re.compile(r" (?:Choose with|Give its name or number with) --.*|, or add --no-header.*(?=\.)")


class Choice(BaseModel):
    """The form."""

    upload: str = ""
    dataset: str = ""
    original: str = ""
    rewritten: str = ""
    prompt: str = ""
    header: bool = True
    part: str = ""
    into: str = ""
    group_by: str = ""

    @property
    def columns(self) -> Columns:
        prompt = self.prompt if self.prompt != _NONE else ""
        return Columns(self.original or None, self.rewritten or None, prompt or None, self.header, self.part or None)

    def source(self, caller: Caller) -> uploads.Source:
        return uploads.Source(caller.database, self.upload, self.dataset)

    def rows(self, caller: Caller, to_store: bool) -> list[Row]:
        source = self.source(caller)
        with_prompt = to_store and self.prompt != _NONE
        return as_rows(source.records(self.columns), source.name, self.columns, with_prompt, with_answers=to_store)


@screen.call(ANNOTATOR)
def load(caller: Caller) -> Html:
    return _start() if caller.person.may(ADMIN) else Html()


@screen.call(ADMIN)
def begin(caller: Caller, upload: str = "", dataset: str = "", header: bool = True, part: str = "") -> Html:
    """Forgets the chosen columns, which belong to another file, sheet or header."""
    return preview(caller, Choice(upload=upload, dataset=dataset, header=header, part=part))


@screen.call(ADMIN)
def preview(caller: Caller, form: Choice) -> Html:
    source = form.source(caller)
    found = uploads.preview(source, form.columns, form.prompt != _NONE)
    mapping = [
        labelled(label, select(role, _options(found, role), _chosen(found, form, role), data_change="preview"))
        for role, label in _ROLES.items()
        if found.header and not found.only_answers
    ]
    parts = select("part", {"": "Choose…"} | {one: one for one in found.parts}, None, data_change="begin")
    texts = (found.mapping.get("original"), found.mapping.get("rewritten"))
    others = {name: name[:60] for name in found.header if name not in texts}
    _, names = caller.collections("")
    into = form.into or Path(source.name).stem
    actions = widgets.row(
        labelled("Into the collection", widgets.text_input("into", into, list="collection-names")),
        tag("datalist", *(tag("option", value=name) for name in names), id="collection-names"),
        button("Import", "store", primary=True),
        None if found.only_answers else button("Only recover its prompts", "answer"),
        labelled("…in groups, by the column", select("group_by", {"": "No groups"} | others, form.group_by))
        if others and not found.only_answers
        else None,
        button("Cancel", "load"),
    )
    return widgets.form(
        heading(source.name, "Check the columns against the first rows."),
        widgets.hidden("upload", form.upload),
        widgets.hidden("dataset", form.dataset),
        widgets.row(
            labelled("Sheet or split", parts) if found.parts else widgets.hidden("part", form.part),
            *mapping,
            widgets.checkbox("The first row is a header", "header", form.header, "begin"),
        ),
        message(_advice(found), "warning") if found.problem else None,
        message("These are answers of a model. They come in as suggestions for pairs that the collection has.")
        if found.only_answers
        else None,
        _rows(found) if found.rows else None,
        button("Cancel", "load") if found.problem else actions,
        data_keep=True,
    )


def _advice(found: uploads.Preview) -> str:
    return _OPTION_ADVICE.sub("", found.problem) + (" Choose the columns above." if found.header else "")


def _options(found: uploads.Preview, role: str) -> dict[str, str]:
    unset = {} if found.mapping.get(role) else {"": "Choose…" if found.problem else "None found"}
    return unset | _WITHOUT.get(role, {}) | {name: name[:60] for name in found.header}


def _chosen(found: uploads.Preview, form: Choice, role: str) -> str:
    return found.mapping.get(role) or (form.prompt if role == "prompt" else "")


def _rows(found: uploads.Preview) -> Html:
    roles = {name: _ROLES[role] for role, name in found.mapping.items() if name}
    names = sorted(found.header, key=lambda name: name not in roles)[:_SHOWN_COLUMNS]
    header = [f"{roles[name]} ← {name[:40]}" if name in roles else name[:40] for name in names]
    cells = ([tag("span", _cell(row.get(name)), class_="clip", dir="auto") for name in names] for row in found.rows)
    return tag("div", table(header, cells, "preview"), class_="scrolling")


def _cell(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:_CELL_CHARACTERS]


@screen.call(ADMIN)
def store(caller: Caller, form: Choice) -> Reply:
    rows = form.rows(caller, to_store=True)
    report = import_rows(caller.database, rows, caller.person.name, form.into, form.source(caller).name)
    _finish(caller, form)
    return Reply(_start(_report(report)), collection=report.collection, changed=True)


@screen.call(ADMIN)
def answer(caller: Caller, form: Choice) -> Reply:
    rows = form.rows(caller, to_store=False)
    rows = grouped_by(rows, form.group_by) if form.group_by else rows
    batches.start(caller.database, rows, form.source(caller).name, caller.person.name)
    _finish(caller, form)
    return Reply(_start(), changed=True)


def _finish(caller: Caller, form: Choice) -> None:
    if form.upload:
        uploads.discard(caller.database, form.upload)


def _start(outcome: Html | None = None) -> Html:
    explanation = (
        f"CSV, TSV, JSON, JSON Lines, Parquet or xlsx, up to {MAX_FILE_BYTES // 10**6} MB. "
        "You see its rows first, and can import them or only have their prompts recovered."
    )
    return widgets.form(
        heading("Bring pairs", explanation),
        widgets.row(
            widgets.file_input("Choose a file", "begin", FORMATS, MAX_FILE_BYTES),
            labelled("Or a Hugging Face dataset", widgets.text_input("dataset", placeholder="OWNER/NAME")),
            button("Preview", "begin", primary=True),
        ),
        outcome,
        data_keep=bool(outcome),
    )


def _report(report: ImportReport) -> Html:
    lines = defaultdict(list)
    for line, cause in report.remarks:
        lines[cause].append(str(line))
    causes = list(lines.items())
    rows = ([cause, tag("div", ", ".join(own), class_="lines")] for cause, own in causes[:_SHOWN_CAUSES])
    rest = "\n".join(f"Line {', '.join(own)}: {cause}" for cause, own in causes[_SHOWN_CAUSES:])
    return join(
        [
            message(f"“{report.collection}”: {report.summary}", "success"),
            table(["What happened", "Lines"], rows, "remarks") if causes else None,
            tag("details", tag("summary", "More"), hint(rest), class_="lines") if rest else None,
        ]
    )
