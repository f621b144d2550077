"""Commands that move labels in and out. They load no model."""

from pathlib import Path
from typing import Annotated

import typer

from ui.commands.options import (
    DataDir,
    InputFile,
    OriginalColumn,
    ProfileName,
    PromptColumn,
    RewrittenColumn,
    open_database,
    read_file,
)
from ui.commands.terminal import say_skipped, show


def import_(
    file: InputFile,
    original_column: OriginalColumn = None,
    rewritten_column: RewrittenColumn = None,
    prompt_column: PromptColumn = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Add a file's pairs. A row with a prompt counts as labelled. All profiles share the labels."""
    from annotation.labels import owner_name
    from annotation.transfer import import_rows

    rows = read_file(file, original_column, rewritten_column, prompt_column)
    report = import_rows(open_database(data_dir), rows, owner_name())
    conflict = "This pair has another prompt already. That one stays, and this one is kept as pending."
    say_skipped(sorted(report.skipped + [(line, conflict) for line in report.conflicts]))
    show(
        f"New pairs: {report.pairs:,}. New labels: {report.labels:,}. Already known: {report.known:,}. "
        f"Pending: {len(report.conflicts):,}. Skipped: {len(report.skipped):,}."
    )


def export(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="The .jsonl file to write.")],
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Write every pair with its settled prompt, or null."""
    from annotation.labels import counts
    from annotation.transfer import export_pairs

    database = open_database(data_dir)
    export_pairs(database, out)
    stored = counts(database)
    show(f"Wrote {out}. Pairs: {stored.pairs:,}. With a prompt: {stored.labelled:,}.")
