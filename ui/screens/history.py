"""The Data tab's lists: uploads that are being answered, and past imports."""

from annotation import batches, imports
from annotation.people import ADMIN, ANNOTATOR
from storage.tables import Batch
from ui.pages.markup import Html, heading, hint, join, message, table, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button

screen = Screen("history")

_SHOWN_IMPORTS = 50


@screen.call(ANNOTATOR)
def load(caller: Caller) -> Html:
    if not caller.person.may(ADMIN):
        return Html()
    past = [
        [
            join([one.source, hint(f"{one.author}, {widgets.when(one.created_at)}")]),
            name,
            one.summary,
            "Undone"
            if one.undone_at
            else button("Undo", "undo", confirm=f"Remove what {one.source} added to “{name}”?", number=one.id),
        ]
        for one, name in imports.past_imports(caller.database)[:_SHOWN_IMPORTS]
    ]
    listed = join(
        [
            heading("Imports", "Undoing one removes what it added. Pairs that people have answered since stay."),
            table(["File", "Collection", "Added", ""], past, "imports"),
        ]
    )
    running = not all(one.finished for one in batches.all_batches(caller.database))
    return join([tag("div", progress(caller), data_poll="progress" if running else None), listed if past else None])


@screen.call(ADMIN)
def progress(caller: Caller) -> Html:
    rows = [
        [join([one.source, hint(f"{one.author}, {widgets.when(one.created_at)}")]), _progress(one), _actions(one)]
        for one in batches.all_batches(caller.database)
    ]
    about = heading("Recovered files", "They are answered in the background. You can close this page.")
    return join([about, table(["File", "Progress", ""], rows, "batches")]) if rows else Html()


def _progress(batch: Batch) -> object:
    bar = tag("progress", value=batch.done, max=batch.rows, aria_label="Rows answered")
    return batch.message if batch.finished else join([bar, hint(f"{batch.done:,} of {batch.rows:,} rows")])


def _actions(batch: Batch) -> Html:
    links = (
        tag("a", label, href=f"download/answers/{batch.id}.{suffix}", download="", class_="action")
        for suffix, label in {"jsonl": "JSON Lines", "csv": "Kaggle CSV"}.items()
        if batch.finished and batch.done == batch.rows
    )
    question = "Remove this file and its answers?"
    removing = button("Remove" if batch.finished else "Cancel", "remove", confirm=question, batch=batch.id)
    return tag("span", *links, removing, class_="actions")


@screen.call(ADMIN)
def remove(caller: Caller, batch: str) -> Html:
    batches.remove(caller.database, batch)
    return load(caller)


@screen.call(ADMIN)
def undo(caller: Caller, number: int) -> Reply:
    undone = imports.undo_import(caller.database, number)
    return Reply(join([message(undone.summary, "success"), load(caller)]), changed=True)
