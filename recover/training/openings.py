"""Gives some stage-1 rewrites the openings that chat models add: a preamble or a title that echoes the instruction."""

import random
import re
from dataclasses import replace

from recover.pairs import Example
from recover.stages.clean import clean

_PREAMBLE_SHARE = 0.17
_TITLE_SHARE = 0.07
_INSTRUCTION = re.compile(
    r"(?P<verb>\w+) (?:(?:this|the) \w+|it|this) "
    r"(?P<how>(?:(?:as|into) an? (?P<kind>[^,:;.]+)|(?:as|into|in|to|for|from|with|like|using) [^,:;.]+))"
)
_PARTICIPLES = {"rewrite": "rewritten", "write": "written", "retell": "retold", "tell": "told", "make": "made"}
_REGULAR_VERBS = re.compile(r"adapt|change|convert|craft|describe|express|frame|present|re[ifp]\w+|style|trans\w+|turn")


def with_opening(triple: Example) -> Example:
    """The same triple always gets the same opening, and most get none."""
    draw = random.Random(triple.key)
    chance, rewrite = draw.random(), triple.rewritten_text
    asked = _INSTRUCTION.match(triple.rewrite_prompt)
    if clean(triple.original_text, rewrite).preamble:
        return triple
    if chance < _PREAMBLE_SHARE:
        announced = draw.choice(_announcements(asked))
        lead = draw.choice(["Sure, here's", "Sure, here is", "Sure, here's", "Here is", "Certainly! Here's"])
        return replace(triple, rewritten_text=f"{lead} {announced}:\n\n{rewrite}")
    if chance > 1 - _TITLE_SHARE and asked and asked["kind"] and not rewrite.startswith(("#", "*")):
        title = " ".join(word[0].upper() + word[1:] for word in asked["kind"].split())
        return replace(triple, rewritten_text=draw.choice(["## {}", "**{}**"]).format(title) + f"\n\n{rewrite}")
    return triple


def _announcements(asked: re.Match[str] | None) -> list[str]:
    if not asked:
        return ["the rewritten text", "the revised text", "a new version"]
    verb, how, kind = asked["verb"].lower(), asked["how"], asked["kind"]
    done = verb.removesuffix("e") + "ed" if _REGULAR_VERBS.fullmatch(verb) else _PARTICIPLES.get(verb, "rewritten")
    options = ["the rewritten text", f"the text {done} {how}", f"the {done} text {how}", f"the text {how}"]
    if kind:
        head = re.split(r" (?:for|from|by|in|of|with|at|on) ", kind)[0]
        options += [f"the {kind}", f"the {kind}", f"the {head}", f"the {done} {head}"]
    return options
