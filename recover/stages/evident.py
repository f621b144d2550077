"""Instructions that the difference between two texts shows by itself.

A small model sees that the tense or the person changed, but often not in which direction. Each rule here answers only
when its edit accounts for most of the change.
"""

import re
from collections import Counter

from recover.stages.facts import Change, is_code, word_changes
from recover.stages.wording import words

_FENCED = re.compile(r"^```.*\n((?s:.*?))(?:^```|\Z)", re.MULTILINE)
_COMMENT = re.compile(
    r'(?s:/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z))|(?:^[ \t]*(?://|-- |#(?=[ \n#]))|(?<=[;{},]) *//| # ).*', re.MULTILINE
)
_PERSONS = {
    "first person": {"i", "me", "my", "mine", "myself"},
    "first person plural": {"we", "us", "our", "ours", "ourselves"},
    "second person": {"you", "your", "yours", "yourself", "yourselves"},
    "third person": {"he", "him", "his", "himself", "she", "her", "hers", "herself", "they", "them", "their"},
}
_TENSES = {
    "future": {"will", "ll", "shall"},
    "past": {"was", "were", "had", "did", "could", "would", "wasn", "weren", "hadn", "didn", "couldn", "wouldn"},
    "present": {"am", "is", "are", "has", "have", "do", "does", "can", "m", "re", "isn", "aren", "don", "doesn"},
}
_PRONOUNS, _AUXILIARIES = (set().union(*table.values()) for table in (_PERSONS, _TENSES))
_ARTICLES = {"a", "an", "the"}
# One change alone could be the mending of a slip.
_FEWEST_CHANGES = 2
_MOST_CHANGED, _STEM, _LONGEST_TERM = 0.5, 3, 40


def evident_edit(original: str, rewrite: str) -> str | None:
    original, rewrite = (fenced[1] if (fenced := _FENCED.match(text)) else text for text in (original, rewrite))
    changes = word_changes(original, rewrite, _MOST_CHANGED)
    if is_code(original):
        return _comments(original, rewrite) or _replacement(changes, rewrite)
    lowered = [(words(" ".join(before)), words(" ".join(after))) for before, after in changes]
    worded = [(before, after) for before, after in lowered if before != after]
    return _marks(original, rewrite) or _replacement(changes, rewrite) or _person(worded) or _tense(worded)


def _comments(original: str, rewrite: str) -> str | None:
    before, after = ("".join(_COMMENT.sub("", text).split()) for text in (original, rewrite))
    had, has = (_COMMENT.findall(text) for text in (original, rewrite))
    if before != after or not Counter(had) < Counter(has):
        return None
    added = {comment.lstrip()[:3] for comment in set(has) - set(had)}
    kind = "docstrings" if '"""' in added else "documentation comments" if added & {"/**", "///"} else "comments"
    return f"Add {kind} to this code."


def _marks(original: str, rewrite: str) -> str | None:
    """The same words on the same lines."""
    before, after = ([words(re.sub("['’]", "", line)) for line in text.split("\n")] for text in (original, rewrite))
    if before != after or original == rewrite:
        return None
    for name, cased in {"upper": str.upper, "lower": str.lower}.items():
        if rewrite == cased(original):
            return f"Convert this to {name} case."
    had, has = (len(re.findall(r"[.,;:?'’]", text)) for text in (original, rewrite))
    return "Fix the punctuation and capitalization." if has - had >= _FEWEST_CHANGES else None


def _replacement(changes: list[Change], rewrite: str) -> str | None:
    terms = [
        (
            " ".join(word for word in before if word.casefold() not in _ARTICLES),
            " ".join(word for word in after if word.casefold() not in _ARTICLES),
        )
        for before, after in changes
    ]
    terms = [(old, new) for old, new in terms if old or new]
    if len(terms) < _FEWEST_CHANGES or len({tuple(map(_singular, term)) for term in terms}) > 1:
        return None
    old, new = min(terms, key=lambda term: (len(term[0]), not term[0].islower()))
    is_term = all(re.fullmatch(r"\w[\w '’]*", one) and len(one) <= _LONGEST_TERM for one in (old, new))
    is_gone = not re.search(rf"\b{re.escape(old)}\b", rewrite)
    is_grammar = {*words(old), *words(new)} & (_PRONOUNS | _AUXILIARIES)
    return f'Replace "{old}" with "{new}".' if is_term and is_gone and not is_grammar else None


def _singular(term: str) -> str:
    return re.sub(r"(?:ies|y|e?s?|['’]s?)\Z", "", term.casefold())


def _person(changes: list[Change]) -> str | None:
    gone, came = (Counter(word for change in changes for word in change[side]) for side in (0, 1))
    gains = Counter({name: sum(came[word] - gone[word] for word in own) for name, own in _PERSONS.items()})
    ((person, gain),) = gains.most_common(1)
    # Verbs follow their subject.
    others = [change for change in changes if _PRONOUNS.isdisjoint(change[0] + change[1]) and not _agrees(*change)]
    new_words = sum(count for word, count in (came - gone).items() if word not in _PRONOUNS | _AUXILIARIES)
    explained = gain >= _FEWEST_CHANGES and 2 * len(others) < gain and new_words <= 2 * gain
    return f"Rewrite this in the {person}." if explained and (+gains).total() < 2 * gain else None


def _agrees(before: list[str], after: list[str]) -> bool:
    return _AUXILIARIES.issuperset(before + after) or list(map(_singular, before)) == list(map(_singular, after))


def _tense(changes: list[Change]) -> str | None:
    moves = Counter(filter(None, (_moved_to(*change) for change in changes)))
    if len(moves) != 1 or moves.total() < max(_FEWEST_CHANGES, len(changes) / 3):
        return None
    # Irregular verbs are not known, but still come one for one.
    verbs = (
        [[word for word in side if word not in _AUXILIARIES | {"be", "not", "t", "s"}] for side in one]
        for one in changes
    )
    is_verb_for_verb = [len(before) == len(after) for before, after in verbs]
    return f"Rewrite this in the {next(iter(moves))} tense." if sum(is_verb_for_verb) >= 0.8 * len(changes) else None


def _moved_to(before: list[str], after: list[str]) -> str | None:
    same_verb = bool(before and after) and before[-1] != after[-1] and before[-1][:_STEM] == after[-1][:_STEM]
    old, new = (_tense_of(side, same_verb) for side in (before, after))
    if old == "past" and not new and same_verb:
        return "present"
    return new if new != old and (old or new != "present") else None


def _tense_of(phrase: list[str], is_verb: bool) -> str | None:
    if named := [tense for tense, auxiliaries in _TENSES.items() if auxiliaries.intersection(phrase)]:
        return named[0]
    if is_verb and phrase[-1].endswith(("ed", "s")):
        return "past" if phrase[-1].endswith("ed") else "present"
    return None
