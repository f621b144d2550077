"""Commands that move pairs in and out. They load no model."""

from pathlib import Path
from typing import Annotated

import typer

from ui.commands.options import (
    DataDir,
    Input,
    NoHeader,
    OriginalColumn,
    Part,
    ProfileName,
    PromptColumn,
    RewrittenColumn,
    Scope,
    open_database,
)
from ui.commands.terminal import say, say_skipped, show, show_table


def import_(
    source: Input,
    collection: Annotated[str, typer.Option(help="The collection to add to. It is made if it is new.")] = "default",
    original_column: OriginalColumn = None,
    rewritten_column: RewrittenColumn = None,
    prompt_column: PromptColumn = None,
    no_prompts: Annotated[bool, typer.Option("--no-prompts", help="Take no column as the label.")] = False,
    no_header: NoHeader = False,
    part: Part = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Add pairs. A row with a prompt counts as labelled; an answer of `batch` is a suggestion."""
    from annotation.duplicates import update_groups
    from annotation.importing import import_rows
    from annotation.people import owner
    from recover.files.columns import Columns
    from recover.files.reader import read_rows

    chosen = Columns(original_column, rewritten_column, prompt_column, not no_header, part)
    rows = read_rows(source, chosen, with_prompt=not no_prompts, with_answers=True)
    database = open_database(data_dir)
    report = import_rows(database, rows, owner().name, collection, Path(source).name)
    del rows
    say_skipped(report.remarks)
    show(report.summary)
    if report.number:
        say(f"It is in the collection “{report.collection}”. `imports --undo {report.number}` takes it back.")
    if report.pairs and (twins := update_groups(database, report.collection)):
        say(f"{twins:,} of its pairs have a near-duplicate. `duplicates` lists them.")


def imports(
    undo: Annotated[int | None, typer.Option(help="Remove what the import of this number added.")] = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """List past imports, or undo one."""
    from annotation.imports import past_imports, undo_import

    database = open_database(data_dir)
    if undo is not None:
        show(undo_import(database, undo).summary)
        return
    show_table(
        ["Number", "When (UTC)", "File", "Collection", "Added"],
        (
            [
                str(one.id),
                f"{one.created_at:%Y-%m-%d %H:%M}",
                one.source,
                name,
                "Undone" if one.undone_at else one.summary,
            ]
            for one, name in past_imports(database)
        ),
    )


def export(
    out: Annotated[str, typer.Argument(help="A .jsonl, .parquet, .csv or .xlsx file; with --hub, OWNER/NAME.")],
    collection: Scope = None,
    layout: Annotated[str, typer.Option(help="`pairs`, or TRL's `prompt-completion` or `preference`.")] = "pairs",
    hub: Annotated[bool, typer.Option("--hub", help="Upload a private dataset to the Hugging Face Hub.")] = False,
    public: Annotated[bool, typer.Option("--public", help="With --hub, let the dataset be public.")] = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Write every pair with its settled prompt, or null."""
    from annotation.exporting import PAIRS, export_pairs, export_to_hub

    database = open_database(data_dir)
    if hub:
        show(f"Exported to {export_to_hub(database, out, collection, layout, public)}")
        return
    written = export_pairs(database, Path(out), collection, layout)
    counts = f"Pairs: {written.rows:,}. With a prompt: {written.labelled:,}."
    show(f"Wrote {out}. {counts if layout == PAIRS else f'Rows: {written.rows:,}.'}")
