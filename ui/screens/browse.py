"""The Browse tab: a paged table of one collection."""

from annotation import browse, review
from annotation.people import ANNOTATOR, REVIEWER
from storage.tables import LABELLED, OPEN, REVIEW
from ui.pages.markup import Html, hint, join, message, table, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button, labelled, select

screen = Screen("browse")

STATES = {OPEN: "Open", REVIEW: "Needs review", LABELLED: "Labelled"}
_FILTERS = {"": "All pairs", **STATES, browse.TWINS: "Near-duplicates"}


@screen.call(ANNOTATOR)
def load(
    caller: Caller, collection: str = "", text: str = "", only: str = "", author: str = "", page: int = 1
) -> Reply | Html:
    name, names = caller.collections(collection)
    if not name:
        return widgets.no_pairs()
    found = browse.search(caller.database, name, text, only, author, page)
    authors = {"": "Anyone"} | {one: one for one in (*found.authors, author) if one}
    filters = widgets.row(
        widgets.collection_picker(name, names),
        labelled("Show", select("only", _FILTERS, only, data_change="load")),
        labelled("Answered by", select("author", authors, author, data_change="load")),
        labelled("Search", widgets.text_input("text", text, "search", placeholder="Words, or an id"), wide=True),
        button("Search", "load", primary=True),
    )
    reverting = None
    if author in found.authors and caller.person.may(REVIEWER):
        question = f"Withdraw all of {author}'s answers in “{name}”? The history keeps them."
        reverting = button(f"Revert all of {author}'s answers", "revert", confirm=question)
    searching = only == browse.TWINS and not found.grouped
    body = join(
        [
            message("Near-duplicates are still being looked for. Search again in a moment.") if searching else None,
            widgets.row(_pages(found), reverting),
            _table(found, only == browse.TWINS) if found.rows else None,
            widgets.row(_pages(found)) if found.last > 1 else None,
        ]
    )
    state = {"data_reload": f'{{"page": {found.number}}}'}
    return Reply(widgets.form(filters, body, **state), collection=name)


@screen.call(REVIEWER)
def revert(caller: Caller, collection: str, author: str) -> Reply:
    count = review.revert(caller.database, author, caller.person.name, collection)
    done = message(f"Withdrew {author}'s answers to {count:,} pairs.", "success")
    return Reply(join([done, Html(load(caller, collection).html)]))


def _pages(found: browse.Page) -> Html:
    return join(
        [
            hint(
                f"{found.total:,} {'pair' if found.total == 1 else 'pairs'} · page {found.number:,} of {found.last:,}"
            ),
            button("Previous", "load", page=found.number - 1) if found.number > 1 else None,
            button("Next", "load", page=found.number + 1) if found.number < found.last else None,
        ]
    )


def badge(state: str) -> Html:
    return tag("span", STATES[state], class_=f"state {state}")


def _table(found: browse.Page, by_group: bool) -> Html:
    rows = (
        [
            tag("span", row.original, class_="clip", dir="auto"),
            tag("span", row.rewritten, class_="clip", dir="auto"),
            join([tag("span", row.prompt, class_="clip", dir="auto"), hint(row.author)]) if row.prompt else "–",
            join(
                [
                    badge(row.state),
                    hint(f"Group {row.twin_group}" if by_group else "Near-duplicate") if row.twin_group else None,
                ]
            ),
            widgets.open_pair("Open", row.key),
        ]
        for row in found.rows
    )
    return table(["Original", "Rewrite", "Label", "State", ""], rows, "stored")
