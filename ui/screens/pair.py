"""One stored pair in a dialog: its history, and what a reviewer can do with it."""

import json

from annotation import browse, erasure, review
from annotation.people import ADMIN, ANNOTATOR, REVIEWER
from storage.tables import APPROVED, FLAG, PENDING, VOTE, Answer
from ui.pages.markup import Html, hint, join, message, table, tag
from ui.screens import widgets
from ui.screens.browse import badge
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button
from ui.wording import ERASING

screen = Screen("pair")

_STATUSES = {APPROVED: "Earlier label", PENDING: "Differs from the label", VOTE: "One of several answers", FLAG: "Flag"}
_CLOSE = tag("button", "Close", tag("kbd", "Esc"), type="button", class_="action", data_close=True)
_LONGEST_VALUE = 200


@screen.call(ANNOTATOR)
def load(caller: Caller, key: str) -> Html:
    return _draw(caller, key)


@screen.call(REVIEWER)
def settle(caller: Caller, key: str, prompt: str) -> Reply:
    review.settle(caller.database, key, prompt, caller.person.name)
    return Reply(_draw(caller, key, "Saved as the label."), changed=True)


@screen.call(REVIEWER)
def dismiss(caller: Caller, key: str) -> Reply:
    review.dismiss_flags(caller.database, key, caller.person.name)
    return Reply(_draw(caller, key, "The flag is dismissed."), changed=True)


@screen.call(REVIEWER)
def reopen(caller: Caller, key: str) -> Reply:
    review.reopen(caller.database, key, caller.person.name)
    return Reply(_draw(caller, key, "Every answer is withdrawn, and the pair is back in the queue."), changed=True)


@screen.call(REVIEWER)
def delete(caller: Caller, key: str) -> Reply:
    following = browse.detail(caller.database, key, caller.person).next_to_review
    review.delete_pair(caller.database, key)
    return Reply(
        join([message("The pair is deleted.", "success"), widgets.row(_next(following), _CLOSE)]), changed=True
    )


@screen.call(ADMIN)
def erase(caller: Caller, key: str) -> Reply:
    return Reply(join([widgets.erased(erasure.erase_pair(caller.database, key)), widgets.row(_CLOSE)]), changed=True)


def _next(key: str | None) -> Html | None:
    return widgets.open_pair("Next to review", key) if key else None


def _draw(caller: Caller, key: str, done: str | None = None) -> Html:
    found, reviews = browse.detail(caller.database, key, caller.person), caller.person.may(REVIEWER)
    columns = "".join(f" · {name}: {_value(value)}" for name, value in found.extra.items())
    top = widgets.row(
        badge(found.state),
        hint(f"In {', '.join(found.collections)}{columns}"),
        _next(found.next_to_review) if reviews else None,
        _CLOSE,
    )
    twins = ([tag("span", opening, class_="clip"), widgets.open_pair("Open", other)] for other, opening in found.twins)
    history = (_entry(one, found.label, reviews) for one in reversed(found.history))
    return widgets.form(
        widgets.hidden("key", key),
        top,
        message(done, "success") if done else None,
        widgets.differences(found.pair.original_text, found.pair.rewritten_text),
        _reviewing(found, caller.person.may(ADMIN)) if reviews else None,
        table(["Answer", "By", "What it is", ""], history, "history") if found.history else None,
        hint(f"Answers hidden until the pair is settled: {found.hidden}.") if found.hidden else None,
        table(["Near-duplicate", ""], twins, "twins") if found.twins else None,
        hint(f"Key: {key}"),
    )


def _value(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:_LONGEST_VALUE]


def _reviewing(found: browse.Detail, may_erase: bool) -> Html:
    live = [one for one in found.history if not one.withdrawn_at]
    box = widgets.text_area("prompt", found.label.prompt if found.label else "", 2)
    return join(
        [
            widgets.labelled("Label", box, wide=True),
            widgets.row(
                button("Save as the label", "settle", primary=True),
                button("Dismiss the flag", "dismiss") if any(one.status == FLAG for one in live) else None,
                button("Withdraw all answers", "reopen") if live else None,
                button(
                    "Delete the pair", "delete", confirm="Delete this pair from every collection, with its history?"
                ),
                button("Erase everywhere", "erase", confirm=ERASING) if may_erase else None,
            ),
        ]
    )


def _entry(answer: Answer, label: Answer | None, reviews: bool) -> list[object]:
    shown = [tag("li", candidate["prompt"]) for candidate in answer.candidates]
    seen = tag("details", tag("summary", f"Shown by {answer.model_version}"), tag("ol", *shown), class_="hint")
    text = tag("s" if answer.withdrawn_at else "span", answer.prompt or "No note", dir="auto")
    facts = [
        "" if answer.status == FLAG else answer.kind,
        "no suggestions shown" if answer.blind else "",
        "" if answer.agreement is None else f"agreement {answer.agreement:.2f}",
        f"withdrawn by {answer.withdrawn_by}, {widgets.when(answer.withdrawn_at)}" if answer.withdrawn_at else "",
    ]
    usable = reviews and answer.status != FLAG and answer is not label
    return [
        join([text, seen if shown else None]),
        join([answer.author, hint(widgets.when(answer.created_at))]),
        join(
            [
                tag("b", "The label") if answer is label else _STATUSES[answer.status],
                hint(", ".join(filter(None, facts))),
            ]
        ),
        button("Use this", "settle", prompt=answer.prompt) if usable else "",
    ]
