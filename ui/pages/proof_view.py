"""What the Recover tab shows when a prompt is checked."""

import math
from collections.abc import Sequence

from recover import Recovery
from recover.result import Explanation, Replay, Word
from recover.stages.facts import is_code
from ui.pages.markup import Html, hint, join, tag

_STRONG = math.log(5)


def frame(prompt: str, parts: Sequence[Html]) -> Html:
    title = [tag("span", "Checking", class_="eyebrow"), tag("p", prompt, class_="checked", dir="auto")]
    return tag("div", *title, *parts, class_="proof")


def standing(prompt: str, result: Recovery, pair: int | None) -> Html:
    place, own = next((place, one) for place, one in enumerate(result.candidates, 1) if one.prompt == prompt)
    figures = [
        f"Place {place} of {len(result.candidates)}",
        f"{'SCS' if result.has_reference else 'expected SCS'} {own.shown_scs:.2f}",
        own.perplexity and f"perplexity {own.perplexity:.1f}",
        pair is not None and f"shown on pair {pair + 1}",
    ]
    return hint(" · ".join(map(str, filter(None, figures))))


def why(explanation: Explanation) -> Html:
    about = (
        "Marked words are likelier with this prompt than with none. Over this passage it moves the perplexity from "
        f"{explanation.perplexity_without:.1f} to {explanation.perplexity:.1f}."
    )
    text = join([*map(_word, explanation.words), " …" if explanation.cut_off else None])
    return _side("The real rewrite", text, is_code("".join(word.text for word in explanation.words)), about)


def _word(word: Word) -> Html:
    if not word.is_explained:
        return join([word.text])
    bare, title = word.text.lstrip(), f"{math.exp(min(word.gain, 20)):,.1f} times as likely"
    return join(
        [
            word.text.removesuffix(bare),
            tag("mark", bare, class_="strong" if word.gain >= _STRONG else None, title=title),
        ]
    )


def replayed(replay: Replay) -> Html:
    about = (
        f"Similarity to the real rewrite: {replay.similarity:.2f}. The unchanged original has "
        f"{replay.original_similarity:.2f}. This model is probably not the one that wrote the real rewrite."
    )
    return _side(
        f"Replayed by {replay.model}", replay.text + (" …" if replay.cut_off else ""), is_code(replay.text), about
    )


def _side(title: str, text: object, as_code: bool, about: str) -> Html:
    body = tag("div", text, class_="text code" if as_code else "text", dir="auto", tabindex=0)
    return tag("section", tag("span", title, class_="eyebrow"), body, hint(about))
