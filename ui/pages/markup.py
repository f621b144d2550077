"""Builds HTML in which users' text stays text."""

import html
from collections.abc import Iterable, Sequence

from recover import RecoveryError
from storage import StorageError

USER_ERRORS = (RecoveryError, StorageError, OSError)

# gr.HTML also reads its value as a template, where these characters have a meaning.
_TEMPLATE_CHARACTERS = {ord(character): f"&#{ord(character)};" for character in "{}$`@\\"}


class Html(str):
    """Markup, as opposed to text that needs escaping."""


def _escape(value: object) -> str:
    return value if isinstance(value, Html) else html.escape(str(value)).translate(_TEMPLATE_CHARACTERS)


def join(parts: Iterable[object]) -> Html:
    return Html("".join(_escape(part) for part in parts if part is not None))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """`tag("p", text, class_="note", aria_label=...)`. A child that is None is left out.

    So is an attribute that is None or False.
    """
    pairs = "".join(
        f' {key.strip("_").replace("_", "-")}="{"" if value is True else _escape(value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{name}{pairs}>" + ("" if name == "input" else f"{join(children)}</{name}>"))


def message(text: object, tone: str = "info") -> Html:
    return tag("p", text, class_=f"message {tone}", role="alert" if tone == "error" else "status")


def hint(*children: object) -> Html:
    return tag("p", *children, class_="hint")


def heading(title: str, explanation: str) -> Html:
    return join([tag("h2", title), hint(explanation)])


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    """Each figure with its name."""
    return tag(
        "div", *(tag("div", tag("strong", value), hint(name), class_="tile") for value, name in figures), class_="tiles"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]], name: str) -> Html:
    """Each cell carries its column's name, which a phone shows in place of the header."""
    body = (
        tag("tr", *(tag("td", cell, data_label=label) for label, cell in zip(header, row, strict=True))) for row in rows
    )
    head = tag("tr", *(tag("th", label, scope="col") for label in header))
    return tag("table", tag("thead", head), tag("tbody", *body), class_=f"rows {name}")


def action(label: str, name: str, value: str, primary: bool = False) -> Html:
    """A button that `static/actions.js` handles."""
    style = "action primary" if primary else "action"
    return tag(
        "button", label, type="button", class_=style, data_action=name, data_value=value, aria_label=f"{label}: {value}"
    )
