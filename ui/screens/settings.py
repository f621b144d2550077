"""The Data tab's part for the lead: how one collection is annotated."""

from annotation import collection as collections
from annotation.people import ADMIN, ANNOTATOR
from ui.pages.markup import Html, heading, message
from ui.screens import widgets
from ui.screens.calls import Caller, Screen
from ui.screens.widgets import labelled

screen = Screen("settings")

_ORDERS = {
    collections.TEACHING: "What teaches the model most",
    collections.RANDOM: "Random",
    collections.FILE: "As in the file",
}


@screen.call(ANNOTATOR)
def load(caller: Caller, collection: str = "") -> Html:
    return _draw(caller, collection) if caller.person.may(ADMIN) else Html()


@screen.call(ADMIN)
def save(caller: Caller, collection: str, overlap: int, order: str, blind_percent: int, guidelines: str) -> Html:
    collections.configure(caller.database, collection, overlap, order, blind_percent, guidelines)
    return _draw(caller, collection, message("Saved. It holds from everyone's next pair.", "success"))


def _draw(caller: Caller, wanted: str, outcome: Html | None = None) -> Html:
    name, names = caller.collections(wanted)
    if not name:
        return Html()
    with caller.database.read() as session:
        one = collections.find(session, name)
    overlap = widgets.text_input("overlap", one.overlap, "number", min=1, max=collections.MOST_OVERLAP)
    blind = widgets.text_input("blind_percent", one.blind_percent, "number", min=0, max=100)
    return widgets.form(
        heading(
            "How to annotate", "With several people for each pair, nobody sees another's answer until it is settled."
        ),
        widgets.row(
            widgets.collection_picker(name, names),
            labelled("People for each pair", overlap),
            labelled("Order of the queue", widgets.select("order", _ORDERS, one.queue_order)),
            labelled("% without suggestions", blind),
        ),
        labelled("Guidelines, shown beside each pair", widgets.text_area("guidelines", one.guidelines, 4), wide=True),
        widgets.row(widgets.button("Save settings", "save", primary=True)),
        outcome,
        data_keep_when_edited=True,
    )
