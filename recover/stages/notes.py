"""What a reader should know about how an answer came about."""

from collections.abc import Sequence

from recover.stages.clean import Evidence


def reading_notes(whole: Evidence, read: Sequence[tuple[str, str]]) -> list[str]:
    """`read` is the part of the original and of the rewrite that the models saw, for each passage of one pair."""
    notes = []
    if not whole.original:
        notes.append("There is no original, so this answer rests on the rewrite alone.")
    if whole.preamble:
        notes.append(f"The rewrite's opening was used as a clue: “{whole.preamble}”")
    seen = (sum(map(len, side)) for side in zip(*read, strict=True))
    parts = [
        f"{count:,} of the {name}'s {len(text) + whole.skipped:,} characters"
        for name, count, text in zip(("original", "rewrite"), seen, (whole.original, whole.rewrite), strict=True)
        if count < len(text) + whole.skipped
    ]
    if parts:
        where = "from where they begin to differ" if len(read) == 1 else f"{len(read)} passages across the changes"
        notes.append(f"The models read only part of the texts, {where}: {' and '.join(parts)}.")
    return notes


def misfit_warnings(misfits: Sequence[int], pairs_read: int) -> list[str]:
    if len(misfits) == pairs_read:
        return ["These pairs do not seem to share one prompt."]
    return [f"Pair {number + 1} does not fit the others, and was left out of the answer." for number in misfits]
