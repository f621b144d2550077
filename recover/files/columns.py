"""Finds which of a file's columns hold the original, the rewrite and the prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from recover.errors import InputError

# For each role, the names that it goes by; an earlier group wins over a later one.
_NAMES = {
    "original": [{"original_text"}, {"original", "original_sentence", "source_text"}],
    "rewritten": [
        {"rewritten_text"},
        {"rewrite_text"},
        {"rewritten", "rewrite", "rewritten_sentence", "result_sentence"},
    ],
    "prompt": [{"rewrite_prompt"}, {"prompt", "instruction", "style_prompt"}],
}
# The column in which an export says more about each label. It marks a file as this program's own.
ABOUT = "prompt_recovery"
# In place of the name of the originals' column.
NO_ORIGINAL = "none"
_TRUE_PROMPT = re.compile(r"(gt|true|gold|ground_truth|actual|reference)_(rewrite_)?prompt")


@dataclass(frozen=True)
class Columns:
    """Column names or numbers. In a user's choice, None means "find it"."""

    original: str | None = None
    rewritten: str | None = None
    prompt: str | None = None
    header: bool = True
    """Without one, the columns are called "column 1" and so on."""
    part: str | None = None
    """A workbook's sheet or a dataset's split."""
    group: str | None = None

    @property
    def has_no_originals(self) -> bool:
        return plain_name(self.original or "") == NO_ORIGINAL


@lru_cache(1024)
def plain_name(name: str) -> str:
    """`Original Text`, `original-text` and `originalText` are all `original_text`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").casefold()


def _matches(header: Sequence[str], role: str, chosen: Columns) -> list[str]:
    wanted = getattr(chosen, role)
    if wanted and wanted.isdecimal() and wanted not in header:
        return list(header[int(wanted) - 1 : int(wanted)])
    groups = [{plain_name(wanted)}] if wanted else _NAMES[role]
    found = ([name for name in header if plain_name(name) in group] for group in groups)
    names = next(filter(None, found), [])
    if role == "prompt" and not wanted and ABOUT not in header:
        names += [name for name in header if _TRUE_PROMPT.fullmatch(plain_name(name))]
    return [wanted] if names.count(wanted) == 1 else names


def names_both_texts(cells: Sequence[str], chosen: Columns) -> bool:
    return all(_matches(cells, role, chosen) for role in ("original", "rewritten"))


def is_header(cells: Sequence[str], chosen: Columns) -> bool:
    return names_both_texts(cells, chosen) or _has_rewrites_alone(cells, chosen)


def _has_rewrites_alone(header: Sequence[str], chosen: Columns) -> bool:
    """Any column of an unknown kind might hold the originals, so only the user may say that there are none."""
    if not (rewrites := _matches(header, "rewritten", chosen)):
        return False
    # That includes one called "prompt", which in many files is the text that a model was given.
    known = {"", "id", "rewrite_prompt", *map(plain_name, [*rewrites, chosen.prompt or "", chosen.group or ""])}
    nothing_else = all(plain_name(name) in known for name in header)
    return chosen.has_no_originals or (nothing_else and not chosen.original)


def likely_column(header: Sequence[str], role: str) -> str | None:
    names = _matches(header, role, Columns())
    return names[0] if len(names) == 1 else None


def has_column(header: Sequence[str], name: str) -> bool:
    return bool(_matches(header, "original", Columns(name)))


def mapping_error(header: Sequence[str], role: str, expected: str) -> str:
    found = ", ".join(repr(name[:40]) for name in header[:20]) or "none"
    alone = f" (or `{NO_ORIGINAL}` if there are only rewrites)" if role == "original" else ""
    return (
        f"There is no column {expected!r}; found: {found}. "
        f"Give its name or number with --{role}-column{alone}, and add --no-header if the first row is data."
    )


def map_columns(header: Sequence[str], chosen: Columns, with_prompt: bool) -> Columns:
    mapped = {}
    for role in _NAMES if with_prompt else ("original", "rewritten"):
        if role == "original" and _has_rewrites_alone(header, chosen):
            continue
        names = _matches(header, role, chosen)
        if len(names) > 1:
            raise InputError(
                f"The {role} column could be {' or '.join(map(repr, names))}. Choose with --{role}-column."
            )
        if names:
            mapped[role] = names[0]
        elif role != "prompt" or chosen.prompt:
            raise InputError(mapping_error(header, role, getattr(chosen, role) or next(iter(_NAMES[role][0]))))
    if len(set(mapped.values())) < len(mapped):
        raise InputError("The original, the rewrite and the prompt need a column each.")
    return Columns(mapped.get("original"), mapped["rewritten"], mapped.get("prompt"))
