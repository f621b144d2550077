"""What a reader should know about how an answer came about."""

from recover.stages.clean import Evidence


def reading_notes(evidence: Evidence, read: tuple[str, str]) -> list[str]:
    """`read` is the part of the original and of the rewrite that the models saw."""
    notes = []
    if evidence.refused:
        notes.append("The rewrite looks like a refusal, so it may say little about the prompt.")
    if evidence.preamble:
        notes.append(f"The rewrite's opening was used as a clue: “{evidence.preamble}”")
    parts = [
        f"{len(seen):,} of the {name}'s {len(text) + evidence.skipped:,} characters"
        for name, seen, text in zip(("original", "rewrite"), read, (evidence.original, evidence.rewrite), strict=True)
        if len(seen) < len(text) + evidence.skipped
    ]
    if parts:
        start = "from just before the first difference" if evidence.skipped else "from the start"
        notes.append(f"The models read only part of the text, {start}: {' and '.join(parts)}.")
    return notes
