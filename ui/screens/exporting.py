"""The Data tab's last part: export to a file or to the Hub."""

from annotation import exporting
from annotation.people import ADMIN, REVIEWER
from ui.pages.markup import Html, heading, join, message, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Screen
from ui.screens.widgets import labelled, select

screen = Screen("exporting")

FILE_TYPES = {"jsonl": "JSON Lines (lossless)", "parquet": "Parquet (lossless)", "csv": "CSV", "xlsx": "Excel"}
_LAYOUTS = {
    exporting.PAIRS: "Every pair, with its label",
    exporting.COMPLETION: "TRL prompt-completion",
    exporting.PREFERENCE: "TRL preference",
}


@screen.call(REVIEWER)
def load(caller: Caller, collection: str = "") -> Html:
    return _draw(caller, caller.collections(collection)[0] or "", exporting.PAIRS)


@screen.call(ADMIN)
def to_hub(caller: Caller, scope: str, layout: str, dataset: str, public: bool = False) -> Html:
    address = exporting.export_to_hub(caller.database, dataset, scope or None, layout, public)
    return join([_draw(caller, scope, layout), message(f"Exported to {address}", "success")])


def _draw(caller: Caller, scope: str, layout: str) -> Html:
    _, names = caller.collections("")
    if not names:
        return Html()
    hub = widgets.row(
        labelled("Or to a Hugging Face dataset", widgets.text_input("dataset", placeholder="OWNER/NAME")),
        widgets.checkbox("Make it public", "public", False),
        widgets.button("Upload", "to_hub"),
    )
    return widgets.form(
        heading("Export", "Only settled labels are exported. Ids and other columns come back with their pairs."),
        widgets.row(
            labelled("Pairs of", select("scope", {"": "All collections"} | {name: name for name in names}, scope)),
            labelled("Layout", select("layout", _LAYOUTS, layout)),
            labelled("File type", select("type", FILE_TYPES, None)),
            tag("button", "Download", type="button", class_="action primary", data_export=True),
        ),
        hub if caller.person.may(ADMIN) else None,
    )
