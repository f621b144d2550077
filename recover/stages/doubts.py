"""Signs that an answer should not be trusted."""

import numpy as np

from recover.stages.clean import Evidence, preamble_of
from recover.stages.facts import is_code, translation
from recover.stages.head import Head
from recover.stages.wording import words

REFUSAL = "The rewrite looks like a refusal, so it may say little about the prompt."
SWAPPED = "The texts may be swapped: the original reads like a rewrite of the other. Try them the other way round."
UNRELATED = "The two texts seem to have nothing to do with each other, so the answer rests on the rewrite alone."
# About what an answer scores that ignores the texts.
BLIND_SCS = 0.55

# A single sentence shows less of its direction.
_BACKWARD, _BACKWARD_IN_A_SENTENCE, _SENTENCE_CHARACTERS = -0.1, -0.55, 250
_FAR, _STEM, _SHARED_STEMS, _COMPARED_CHARACTERS = 0.77, 5, 0.1, 5000
_UNLIKE, _ALIKE = 0.25, 0.4


def doubt(whole: Evidence, vector: np.ndarray, head: Head) -> str | None:
    """`vector` is what the head reads of the pair."""
    if whole.refused:
        return REFUSAL
    if not whole.original or whole.skipped:
        return None
    if preamble_of(whole.original, whole.rewrite):
        return SWAPPED
    # A preamble shows that a model was asked for this, even if it then ignored the original.
    if not whole.preamble and np.dot(*np.split(vector, 2)) < _FAR and _share_no_words(whole):
        return UNRELATED
    is_short = max(len(whole.original), len(whole.rewrite)) < _SENTENCE_CHARACTERS
    backward = not whole.preamble and head.forwardness(vector) < (_BACKWARD_IN_A_SENTENCE if is_short else _BACKWARD)
    # A shortening, a list, a translation or an edit of a few words or of code may well read backward.
    plain_edit = bool(whole.facts) or is_code(whole.original)
    return SWAPPED if backward and not plain_edit else None


def _translated(whole: Evidence) -> bool:
    return bool(translation(whole.original, whole.body))


def _share_no_words(whole: Evidence) -> bool:
    old, new = (
        {word[:_STEM] for word in words(text[:_COMPARED_CHARACTERS]) if len(word) >= _STEM or word.isdecimal()}
        for text in (whole.original, whole.body)
    )
    return len(old & new) <= _SHARED_STEMS * min(len(old), len(new)) and not _translated(whole)


def misfits(kinds: np.ndarray) -> list[int]:
    """The pairs whose own answer is unlike every other's, from each one's unit vector. All, if no two are alike."""
    if len(kinds) < 2:
        return []
    similarity = kinds @ kinds.T
    np.fill_diagonal(similarity, -1)
    nearest = similarity.max(1)
    apart = nearest < _UNLIKE
    return np.flatnonzero(apart).tolist() if apart.all() or np.median(nearest) >= _ALIKE else []
