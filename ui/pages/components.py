"""Building blocks that the tabs share."""

from pathlib import Path
from typing import Any

import gradio as gr

from ui.pages.markup import Html
from ui.screens.calls import Screen

STATIC = Path(__file__).parent / "static"

# Keeps a handler out of the API page. That protects nothing: every handler checks who is asking.
INTERNAL: dict[str, Any] = {"api_visibility": "undocumented", "show_progress": "hidden"}


def screen_element(screen: Screen, element: str = "work-screen") -> Html:
    """It draws itself whenever it comes into view."""
    return Html(f'<{element} name="{screen.name}"></{element}>')


def panel(content: str, name: str) -> gr.HTML:
    """Shows `markup` HTML. Its action buttons raise the `submit` event."""
    script = (STATIC / "actions.js").read_text(encoding="utf-8")
    return gr.HTML(content, elem_id=name, padding=False, apply_default_css=False, js_on_load=script)
