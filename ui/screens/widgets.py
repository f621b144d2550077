"""Form controls and pieces that several screens show. `static/screens.js` gives the `data-` attributes their effect."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime

from rapidfuzz.distance import Levenshtein

from annotation.erasure import Erased
from recover.stages.facts import is_code
from ui.pages.markup import Html, hint, join, message, tag

_WORD = re.compile(r"\s+|[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|.", re.DOTALL)


def button(
    label: object,
    call: str,
    key: str | None = None,
    primary: bool = False,
    confirm: str | None = None,
    **fields: object,
) -> Html:
    """Calls a handler with its form's fields and these. `key` is the keyboard key, which is shown."""
    return tag(
        "button",
        label,
        key and tag("kbd", key if len(key) > 1 else key.upper()),
        type="submit" if primary else "button",
        class_="action primary" if primary else "action",
        data_call=call,
        data_fields=json.dumps(fields) if fields else None,
        data_key=key,
        data_confirm=confirm,
    )


def open_pair(label: object, key: str) -> Html:
    return tag("button", label, type="button", class_="action", data_pair=key)


def form(*children: object, **attributes: object) -> Html:
    return tag("form", *children, autocomplete="off", **attributes)


def row(*children: object) -> Html:
    return tag("div", *children, class_="controls")


def labelled(label: str, control: Html, wide: bool = False) -> Html:
    return tag("label", tag("span", label), control, class_="field wide" if wide else "field")


def text_input(name: str, value: object = "", kind: str = "text", **attributes: object) -> Html:
    return tag("input", name=name, value=value, type=kind, **attributes)


def hidden(name: str, value: object) -> Html:
    return text_input(name, value, "hidden")


def text_area(name: str, value: str, rows: int, **attributes: object) -> Html:
    # A browser drops a line end that directly follows the tag.
    return tag("textarea", "\n", value, name=name, rows=rows, dir="auto", **attributes)


def checkbox(label: str, name: str, checked: bool, on_change: str | None = None) -> Html:
    return tag("label", text_input(name, "", "checkbox", checked=checked, data_change=on_change), label, class_="check")


def select(name: str, options: Mapping[str, str] | Iterable[str], chosen: str | None, **attributes: object) -> Html:
    """`options` gives each value its label, or only the values."""
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    entries = (tag("option", label, value=value, selected=value == chosen) for value, label in labels.items())
    return tag("select", *entries, name=name, **attributes)


def file_input(label: str, call: str, accept: Iterable[str], limit: int) -> Html:
    """Uploads the file, and then calls a handler with its `upload` token."""
    control = tag("input", type="file", accept=",".join(accept), data_upload=call, data_limit=limit)
    return tag("label", label, control, class_="action file")


def collection_picker(chosen: str | None, names: Iterable[str]) -> Html:
    return labelled("Collection", select("collection", names, chosen, data_change="load"))


def no_pairs() -> Html:
    advice = hint("An admin can import a file on the Data tab.")
    return tag("div", tag("strong", "There are no pairs yet."), advice, class_="empty")


def erased(outcome: Erased) -> Html:
    return join([message(outcome.summary, "success"), *(message(one, "error") for one in outcome.problems)])


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def differences(original: str, rewritten: str) -> Html:
    """Both texts side by side, with what was taken out and put in marked."""
    old, new = _WORD.findall(original), _WORD.findall(rewritten)
    # Spaces would all match each other, and pull unrelated words into line.
    places = [[at for at, token in enumerate(tokens) if not token.isspace()] for tokens in (old, new)]
    changes = Levenshtein.opcodes([old[at] for at in places[0]], [new[at] for at in places[1]])
    changed = [one for one in changes if one.tag != "equal"]
    sides = (
        ("Original", _marked(old, places[0], [(one.src_start, one.src_end) for one in changed], "del")),
        ("Rewrite", _marked(new, places[1], [(one.dest_start, one.dest_end) for one in changed], "ins")),
    )
    if not original.strip():
        sides = (("Original", hint("There is no original.")), ("Rewrite", join([rewritten])))
    style = "text code" if is_code(original) or is_code(rewritten) else "text"
    boxes = (
        tag("section", tag("span", name, class_="eyebrow"), tag("div", text, class_=style, dir="auto", tabindex=0))
        for name, text in sides
    )
    return tag("div", *boxes, class_="pair")


def _marked(tokens: list[str], places: list[int], spans: list[tuple[int, int]], mark: str) -> Html:
    parts: list[object] = []
    done = 0
    for start, end in spans:
        if start < end:
            first, last = places[start], places[end - 1] + 1
            parts += ["".join(tokens[done:first]), tag(mark, "".join(tokens[first:last]))]
            done = last
    return join([*parts, "".join(tokens[done:])])
