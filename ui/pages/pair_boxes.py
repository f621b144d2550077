"""The Recover tab's text boxes: one pair, and more on request. The browser remembers what they hold."""

from collections.abc import Sequence

import gradio as gr

from recover.case import Pair

MOST_PAIRS = 6


def pairs_in(texts: Sequence[str | None]) -> list[Pair]:
    """Empty pairs at the end do not count. Those before keep their place, so that messages name the right one."""
    pairs = [(original or "", rewritten or "") for original, rewritten in zip(texts[::2], texts[1::2], strict=True)]
    while len(pairs) > 1 and not "".join(pairs[-1]).strip():
        pairs.pop()
    return pairs


class PairBoxes:
    def __init__(self) -> None:
        self.texts: list[gr.Textbox] = []
        self.removers: list[gr.Button] = []
        for number in range(1, MOST_PAIRS + 1):
            suffix = "" if number == 1 else f" {number}"
            with gr.Row(elem_classes=["text-pair", "alone" if number == 1 else "absent"]):
                for name, label, placeholder in (
                    ("original", "Original text", "The text before it was rewritten, if you have it"),
                    ("rewritten", "Rewritten text", "What the language model made of it"),
                ):
                    box = gr.Textbox(
                        label=label + suffix,
                        placeholder=placeholder,
                        lines=5 if number == 1 else 3,
                        max_lines=10,
                        autoscroll=False,
                        min_width=300,
                        elem_id=name + suffix.replace(" ", "-"),
                    )
                    self.texts.append(box)
                self.removers.append(gr.Button(f"Remove pair {number}", size="sm", elem_classes="remove-pair"))

    def connect(self, page: gr.Blocks, add: gr.Button, reference: gr.Textbox) -> None:
        """All of this happens in the browser, in `static/pairs.js`."""
        add.click(None, js="() => pairBoxes.add()")
        for place, button in enumerate(self.removers):
            button.click(None, self.texts, self.texts, js=f"(...texts) => pairBoxes.remove(texts, {place})")
        kept = [reference, *self.texts]
        page.load(None, None, kept, js=f"() => pairBoxes.restore({len(kept)})")
        gr.on([box.change for box in kept], None, kept, None, js="(...texts) => pairBoxes.keep(texts)")
