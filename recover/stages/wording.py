"""Tells an instruction from junk, and two wordings of one instruction from two instructions."""

import re

_LABEL = re.compile(r"^(?:[-*•#>\s]+|\d+[.)]\s*|(?:the )?(?:instruction|prompt|answer)(?: was| is)?\W*:)+", re.I)
_SENTENCE_END = re.compile(r"(?<=[a-z]{4}[.!?])\s+(?=[A-Z])")
_CHAT = re.compile(
    r"(?:sure|certainly|here(?:'s| is)|i\b|original\b|rewrite:|the (?:original|rewrite|instruction))", re.I
)
# A small model picks the article before it knows the next word.
_MISSING_N = re.compile(r"(?<= )a (?=(?i:(?!one|once|eu|into |and )[aeio]\w\w))")
_STUTTER = re.compile(r"\b(?!again)(\w{5,})(?<!er)(?:(?:,| and|, and) \1\b)+")
_MARKUP = re.compile(r"<\s?[|/]|\|>|\ufffd|https?://")
# Words that only frame an instruction: "Rewrite this as a sonnet" and "Turn it into a sonnet" ask for the same.
_FRAME = frozenset(
    """a adapt an as be by change convert craft express following for form frame give if imagine in into is it its like
    make of please present recast reframe reimagine render rephrase restyle retell reword rework rewrite s so sound
    style text that the this tone transform turn use using was were with write""".split()  # noqa: SIM905
)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def gist(prompt: str) -> str:
    """The words that carry an instruction's meaning, in order."""
    return " ".join(word for word in words(prompt) if word not in _FRAME)


def as_instruction(text: str, finished: bool) -> str | None:
    """The instruction in a model's output, or None when there is none that a person could reuse."""
    line = _LABEL.sub("", text.strip().partition("\n")[0]).replace("**", "").strip()
    first, *rest = _SENTENCE_END.split(line)
    if not finished and not rest:
        return None
    if quoted := re.fullmatch(r'["“]([^"“”]*)["”]?', first):
        first = quoted[1].strip()
    spoken = words(first)
    triples = list(zip(spoken, spoken[1:], spoken[2:], strict=False))
    if not spoken or len(set(triples)) < len(triples) or _CHAT.match(first) or _MARKUP.search(first):
        return None
    first = _MISSING_N.sub("an ", _STUTTER.sub(r"\1", first.rstrip(":,; ")))
    return first[0].upper() + first[1:] + ("." if first[-1].isalnum() else "")
