"""Instructions that the difference between two texts shows by itself.

A small model sees that the tense or the person changed, but often not in which direction. Each rule here answers only
when its edit accounts for most of the change.
"""

import re
from collections import Counter

from rapidfuzz import fuzz

from recover.stages.facts import Change, is_code, language_of, word_changes
from recover.stages.wording import words

_FENCED = re.compile(r"```.*\n((?s:.*?))(?:\n```(?s:.{0,200}))?\Z")
_COMMENT = re.compile(
    r'(?s:/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z))|(?:^[ \t]*(?://|-- |#(?=[ \n#]))|(?<=[;{},]) *//| # ).*', re.MULTILINE
)
_MARK = re.compile(r"[.,;:?'’]")
_DENIAL_OR_QUESTION = re.compile(r"\bnot\b|n['’]t\b|\?")
_LONG_AGO = re.compile(r"\b(?:yesterday|ago|last (?:night|week|weekend|month|summer|year))\b", re.IGNORECASE)
_LEADING_ARTICLE = re.compile(r"^(?:an?|the)(?: |\Z)", re.IGNORECASE)
_TERM = re.compile(r"[^\W\d_][\w '’]{0,39}")
_PERSONS = {
    "first person": {"i", "me", "my", "mine", "myself"},
    "first person plural": {"we", "us", "our", "ours", "ourselves"},
    "second person": {"you", "your", "yours", "yourself", "yourselves"},
    "third person": {"he", "him", "his", "himself", "she", "her", "hers", "herself", "they", "them", "their"},
}
_TENSES = {
    "future": {"will", "ll", "shall"},
    "past": {"was", "were", "had", "did", "wasn", "weren", "hadn", "didn"},
    "present": {"am", "is", "are", "has", "have", "do", "does", "can", "m", "re", "isn", "aren", "don", "doesn"},
}
_PRONOUNS = set().union(*_PERSONS.values())
_AUXILIARIES = set().union(*_TENSES.values(), ["could", "would", "be", "t", "s"])
# One change alone could be the mending of a slip.
_FEWEST_CHANGES = 2
# In a short sentence, pronouns and verbs are up to half of the words.
_MOST_WORDS_CHANGED = 0.5
# Two words as alike as this, in percent, are two spellings or forms of one.
_ONE_WORD = 80
_STEM_LETTERS = 3
_VERB_FOR_VERB = 0.8


def evident_edit(original: str, rewrite: str) -> str | None:
    original, rewrite = (fenced[1] if (fenced := _FENCED.match(text)) else text for text in (original, rewrite))
    changes = word_changes(original, rewrite, _MOST_WORDS_CHANGED)
    if is_code(original):
        return _comments(original, rewrite) or _replacement(changes, rewrite)
    if edit := _case_or_punctuation(original, rewrite):
        return edit
    says_the_same = len(_DENIAL_OR_QUESTION.findall(original)) == len(_DENIAL_OR_QUESTION.findall(rewrite))
    if not changes or not says_the_same or language_of(original) not in (None, "English"):
        return None
    lowered = [[words(re.sub("[Ww]on['’]t", "will not", " ".join(side))) for side in one] for one in changes]
    worded = [(before, after) for before, after in lowered if before != after]
    return _replacement(changes, rewrite) or _person(worded) or _tense(worded, original)


def _comments(original: str, rewrite: str) -> str | None:
    before, after = (
        [line.rstrip() for line in _COMMENT.sub("", text).split("\n") if line.strip()] for text in (original, rewrite)
    )
    had, has = (_COMMENT.findall(text) for text in (original, rewrite))
    if before != after or not Counter(had) < Counter(has):
        return None
    added = {comment.lstrip()[:3] for comment in set(has) - set(had)}
    kind = "docstrings" if '"""' in added else "documentation comments" if added & {"/**", "///"} else "comments"
    return f"Add {kind} to this code."


def _case_or_punctuation(original: str, rewrite: str) -> str | None:
    for name, cased in {"upper": str.upper, "lower": str.lower}.items():
        if original != rewrite == cased(original):
            return f"Convert this to {name} case."
    before, after = (_MARK.sub("", text).replace(" ", "") for text in (original, rewrite))
    only_recased = before != after and before.casefold() == after.casefold()
    more_marks = len(_MARK.findall(rewrite)) - len(_MARK.findall(original)) >= _FEWEST_CHANGES
    in_sentences = rewrite.endswith((".", "?", "!")) and "..." not in rewrite
    return "Fix the punctuation and capitalization." if only_recased and more_marks and in_sentences else None


def _replacement(changes: list[Change], rewrite: str) -> str | None:
    terms = list(filter(any, ([_LEADING_ARTICLE.sub("", " ".join(side)) for side in one] for one in changes)))
    if len(terms) < _FEWEST_CHANGES or len({tuple(map(_uninflected, term)) for term in terms}) > 1:
        return None
    old, new = min(terms, key=lambda term: (len(term[0]), not term[0].islower()))
    are_two_terms = all(map(_TERM.fullmatch, (old, new))) and fuzz.ratio(old, new, processor=str.casefold) < _ONE_WORD
    is_gone = not re.search(rf"\b{re.escape(old)}\b", rewrite)
    is_grammar = {*words(old), *words(new)} & (_PRONOUNS | _AUXILIARIES)
    return f'Replace "{old}" with "{new}".' if are_two_terms and is_gone and not is_grammar else None


def _uninflected(term: str) -> str:
    return re.sub("['’]s?$", "", term.casefold()).rstrip("iesy")


def _person(changes: list[Change]) -> str | None:
    gone, came = (Counter(word for change in changes for word in change[side]) for side in (0, 1))
    gains = Counter({name: sum(came[word] - gone[word] for word in own) for name, own in _PERSONS.items()})
    ((person, gain),) = gains.most_common(1)
    others = [one for one in changes if _PRONOUNS.isdisjoint(one[0] + one[1]) and not _follows_its_subject(*one)]
    new_words = sum(count for word, count in (came - gone).items() if word not in _PRONOUNS | _AUXILIARIES)
    is_a_swap = gain >= _FEWEST_CHANGES and min(gains.values()) < 0 and (+gains).total() < 2 * gain
    is_all = 2 * len(others) < gain and new_words <= 2 * gain
    return f"Rewrite this in the {person}." if is_a_swap and is_all else None


def _follows_its_subject(before: list[str], after: list[str]) -> bool:
    return _AUXILIARIES.issuperset(before + after) or list(map(_uninflected, before)) == list(map(_uninflected, after))


def _tense(changes: list[Change], original: str) -> str | None:
    tenses = Counter(filter(None, (_new_tense(*change) for change in changes)))
    if len(tenses) != 1 or tenses.total() < max(_FEWEST_CHANGES, len(changes) / 3):
        return None
    (tense,) = tenses
    # Irregular verbs are not known, but still come one for one.
    verbs = [[sum(word not in _AUXILIARIES for word in side) for side in change] for change in changes]
    verb_for_verb = sum(before == after for before, after in verbs) >= _VERB_FOR_VERB * len(changes)
    mends_grammar = tense == "past" and _LONG_AGO.search(original)
    return f"Rewrite this in the {tense} tense." if verb_for_verb and not mends_grammar else None


def _new_tense(before: list[str], after: list[str]) -> str | None:
    same_verb = bool(before and after) and before[-1] != after[-1] and after[-1].startswith(before[-1][:_STEM_LETTERS])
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
