"""The Clusters tab: a collection's open pairs by the prompt behind them, one cluster at a time."""

from typing import Any

from annotation.collection import find
from annotation.desk import Desk
from annotation.people import ANNOTATOR
from annotation.piles import Group, Pile
from recover import InputError
from ui.pages.markup import Html, heading, hint, join, message, table, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button, labelled

screen = Screen("clusters")

_SHOWN_PAIRS, _NAMED_AHEAD, _OPENING = 100, 3, 300
_TICK = "pair:"
_GONE = "These clusters are gone: the app restarted, or someone sorted again. Reload the page."


@screen.call(ANNOTATOR)
def load(caller: Caller, collection: str = "", place: int = 0) -> Reply | Html:
    name, names = caller.collections(collection)
    if not name:
        return widgets.no_pairs()
    pile = caller.service.piles.get(name)
    about = heading(
        "Find the prompts in a pile", "Sorts the open pairs by the instruction that seems to be behind them."
    )
    sorting = button("Sort again" if pile else "Sort the open pairs", "sort")
    controls = widgets.form(widgets.row(widgets.collection_picker(name, names), sorting))
    with caller.database.read() as session:
        guidelines = find(session, name).guidelines
    guidance = tag("div", hint(tag("b", "Guidelines: "), guidelines), class_="lines") if guidelines else None
    body = None
    if pile:
        body = tag("div", progress(caller, name, place), data_poll="progress" if pile.groups is None else None)
    return Reply(join([about, controls, guidance, body]), collection=name)


@screen.call(ANNOTATOR)
def sort(caller: Caller, collection: str) -> Reply | Html:
    caller.service.piles[collection] = Pile(
        caller.database, collection, caller.person.name, caller.service.piles.get(collection)
    )
    return load(caller, collection)


@screen.call(ANNOTATOR)
def progress(caller: Caller, collection: str, place: int = 0) -> Html:
    if not (pile := caller.service.piles.get(collection)):
        return message(_GONE, "warning")
    if pile.groups is None:
        bar = tag("progress", value=pile.embedded, max=len(pile.keys), aria_label="Pairs read")
        return join([bar, hint(f"Reading {pile.embedded:,} of {len(pile.keys):,} pairs. You can leave this tab.")])
    waiting = pile.waiting_for(caller.person.name)
    rest = hint(f"{pile.left_out:,} more pairs wait for the next sorting.") if pile.left_out else None
    if not waiting:
        return join([message("No cluster is left. Pairs that are like no other stay on the Annotate tab."), rest])
    place %= len(waiting)
    for group, _ in waiting[place:][:_NAMED_AHEAD]:
        group.seen = True
    group, keys = waiting[place]
    more = f", of which {_SHOWN_PAIRS} are shown" if len(keys) > _SHOWN_PAIRS else ""
    moving = widgets.row(
        hint(
            f"Cluster {place + 1:,} of {len(waiting):,} · {len(keys):,} {'pair' if len(keys) == 1 else 'pairs'}{more}"
        ),
        button("Previous", "load", place=place - 1) if len(waiting) > 1 else None,
        button("Next", "load", place=place + 1) if len(waiting) > 1 else None,
    )
    return widgets.form(
        widgets.hidden("collection", collection),
        widgets.hidden("place", place),
        widgets.hidden("first", group.keys[0]),
        moving,
        tag("div", _naming(group), data_poll=None if group.answer else "name"),
        _members(pile, keys[:_SHOWN_PAIRS]),
        rest,
        data_settled=True,
        data_keep_when_edited=True,
    )


@screen.call(ANNOTATOR)
def name(caller: Caller, collection: str, first: str) -> Html:
    pile = caller.service.piles.get(collection)
    found = (one for one in (pile and pile.groups) or [] if one.keys[0] == first and one.seen)
    return _naming(group) if (group := next(found, None)) else message(_GONE, "warning")


def _naming(group: Group) -> Html:
    if not group.answer:
        return hint(tag("span", class_="spinner"), "Looking for their prompt…")
    box = widgets.text_input("prompt", group.answer.rewrite_prompt, dir="auto")
    saving = button("Label the ticked pairs", "label", primary=True)
    doubt = "The most typical pairs do not all point to this prompt. Look closely."
    return tag(
        "div",
        widgets.hidden("suggested", group.answer.rewrite_prompt),
        widgets.row(labelled(f"Their prompt (expected SCS {group.answer.expected_scs:.2f})", box, wide=True), saving),
        message(doubt, "warning") if group.answer.warnings else None,
        data_settled=True,
    )


def _members(pile: Pile, keys: list[str]) -> Html:
    rows = (
        [
            *(
                tag("span", text[:_OPENING], class_="clip", dir="auto")
                for text in (one.original_text, one.rewritten_text)
            ),
            tag(
                "span",
                widgets.checkbox("Belongs", _TICK + one.key, True),
                widgets.open_pair("Open", one.key),
                class_="actions",
            ),
        ]
        for one in pile.pairs(keys)
    )
    return table(["Original", "Rewrite", ""], rows, "members")


@screen.call(ANNOTATOR)
def label(caller: Caller, collection: str, prompt: str, suggested: str, place: int, form: dict[str, Any]) -> Reply:
    if not (pile := caller.service.piles.get(collection)):
        raise InputError(_GONE)
    ticked = [field.removeprefix(_TICK) for field, value in form.items() if field.startswith(_TICK) and value is True]
    count = len(saved := pile.label(ticked, prompt, caller.person.name, suggested))
    others = f" {len(ticked) - count:,} had gone to someone else." if count < len(ticked) else ""
    undoing = button("Undo", "undo", collection=collection, keys=saved, place=place)
    said = f"Saved “{prompt.strip()}” for {count:,} {'pair' if count == 1 else 'pairs'}.{others} "
    return Reply(join([message(join([said, undoing]), "success"), Html(load(caller, collection, place).html)]))


@screen.call(ANNOTATOR)
def undo(caller: Caller, collection: str, keys: list[str], place: int) -> Reply:
    Desk(caller.database, caller.person.name, collection).undo_many(keys[:_SHOWN_PAIRS])
    return Reply(join([message("Undone.", "success"), Html(load(caller, collection, place).html)]))
