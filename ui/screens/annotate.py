"""The Annotate tab: one pair at a time, by keyboard."""

from typing import Any

from annotation import desk
from annotation.desk import Desk
from annotation.people import ANNOTATOR
from recover.result import LABELS
from storage.tables import FLAG
from ui.pages.markup import Html, hint, join, message, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button

screen = Screen("annotate")

_EARLIER = {
    desk.ANSWERED: "You have answered this pair. Saving replaces your answer.",
    desk.SKIPPED: "You skipped this pair.",
    FLAG: "You flagged this pair. Saving takes the flag back.",
}


def _desk(caller: Caller, collection: str) -> Desk:
    return Desk(caller.database, caller.person.name, collection)


@screen.call(ANNOTATOR)
def load(caller: Caller, collection: str = "") -> Reply | Html:
    name, _ = caller.collections(collection)
    return _draw(caller, _desk(caller, name).resume()) if name else widgets.no_pairs()


@screen.call(ANNOTATOR)
def save(caller: Caller, collection: str, key: str, prompt: str) -> Reply:
    return _draw(caller, _desk(caller, collection).save(key, prompt))


@screen.call(ANNOTATOR)
def skip(caller: Caller, collection: str, key: str, prompt: str = "") -> Reply:
    return _draw(caller, _desk(caller, collection).skip(key, prompt))


@screen.call(ANNOTATOR)
def flag(caller: Caller, collection: str, key: str, prompt: str = "") -> Reply:
    return _draw(caller, _desk(caller, collection).flag(key, prompt))


@screen.call(ANNOTATOR)
def back(caller: Caller, collection: str) -> Reply:
    return _draw(caller, _desk(caller, collection).back())


@screen.call(ANNOTATOR)
def undo(caller: Caller, collection: str) -> Reply:
    return _draw(caller, _desk(caller, collection).undo())


@screen.call(ANNOTATOR)
def bring_back(caller: Caller, collection: str) -> Reply:
    return _draw(caller, _desk(caller, collection).bring_back_skipped())


@screen.call(ANNOTATOR)
def draft(caller: Caller, collection: str, key: str, prompt: str) -> Reply:
    still_theirs = _desk(caller, collection).keep_draft(key, prompt)
    return Reply("Draft kept" if still_theirs else "Draft kept, but the pair has gone to someone else.")


@screen.call(ANNOTATOR)
def candidates(caller: Caller, collection: str, key: str) -> Html:
    return _candidates(_desk(caller, collection).candidates(key))


def _draw(caller: Caller, state: desk.Screen) -> Reply:
    name, names = caller.collections(state.collection.name)
    progress, answered, skipped = _desk(caller, state.collection.name).standing()
    standing = tag(
        "div",
        tag("progress", value=progress.labelled, max=max(1, progress.pairs), aria_label="Labelled"),
        hint(
            f"{progress.labelled:,} of {progress.pairs:,} labelled · {progress.review:,} in review · "
            f"{answered:,} answered by you"
        ),
        class_="standing",
    )
    notice = tag("p", state.notice, class_="notice", role="status")
    body = _work(state) if state.pair else _nothing_left(progress.open, skipped)
    top = widgets.row(widgets.collection_picker(name, names), standing)
    return Reply(widgets.form(top, notice, body), collection=name)


def _work(state: desk.Screen) -> Html:
    assert state.pair
    guidelines = state.collection.guidelines
    if state.blind:
        offered = hint("This pair comes with no suggestions, so that its label can test the models fairly.")
    else:
        offered = tag("div", _candidates(state.candidates), data_poll="candidates", id="suggested")
    box = widgets.text_area("prompt", state.draft, 2, id="label", placeholder="Pick a candidate, or press E and type")
    answering = tag(
        "div",
        message(_EARLIER[state.outcome]) if state.outcome else None,
        offered,
        widgets.labelled("The instruction behind the rewrite", box, wide=True),
        widgets.row(
            button("Save and next", "save", "Enter", primary=True),
            tag("button", "Edit", tag("kbd", "E"), type="button", class_="action", data_key="e", data_edit=True),
            button("Next" if state.outcome in (desk.ANSWERED, FLAG) else "Skip", "skip", "s"),
            button("Flag", "flag", "f"),
            button("Back", "back", "b"),
            button("Undo", "undo", "u"),
            tag("span", class_="hint", id="draft-status", role="status"),
        ),
        hint(tag("kbd", "Esc"), " leaves the box. A flag sends the pair to review, with the box's text as its note."),
    )
    beside = guidelines and tag(
        "aside", tag("span", "Guidelines", class_="eyebrow"), tag("div", guidelines, dir="auto")
    )
    return join(
        [
            widgets.hidden("key", state.pair.key),
            widgets.differences(state.pair.original_text, state.pair.rewritten_text),
            tag("div", answering, beside or None, class_="answering"),
        ]
    )


def _candidates(found: list[dict[str, Any]] | None) -> Html:
    if not found:
        return hint(tag("span", class_="spinner"), "The models are working on this pair. You can type meanwhile.")
    entries = (
        tag(
            "button",
            tag("kbd", number),
            tag("span", one["prompt"], dir="auto"),
            tag("small", _scores(one)),
            type="button",
            class_="pick",
            data_key=number,
            data_pick=one["prompt"],
        )
        for number, one in enumerate(found, 1)
    )
    return join(entries)


def _scores(candidate: dict[str, Any]) -> str:
    expected, perplexity = candidate["expected_scs"], candidate["perplexity"]
    parts = [
        "your team's label" if LABELS in candidate["sources"] else "",
        "" if expected is None else f"expected SCS {expected:.2f}",
        f"perplexity {perplexity:.1f}" if perplexity else "",
    ]
    return " · ".join(filter(None, parts))


def _nothing_left(open_pairs: int, skipped: int) -> Html:
    why = f"{open_pairs:,} open pairs were skipped by you, are with someone else, or wait for others' answers."
    return tag(
        "div",
        tag("strong", "Nothing is left for you here."),
        hint(why if open_pairs else "Every pair is labelled or in review."),
        widgets.row(
            button("Bring back my skipped pairs", "bring_back") if skipped and open_pairs else None,
            button("Look again", "load"),
            button("Back", "back", "b"),
            button("Undo", "undo", "u"),
        ),
        class_="empty",
    )
