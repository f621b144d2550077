"""Options that several commands share, and opening what they name."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from platformdirs import user_data_path

if TYPE_CHECKING:
    from annotation.service import Service
    from recover.profile import Profile
    from storage.database import Database
    from storage.keeper import Keeper


def option(name: str, help: str, **settings: Any) -> Any:
    """An option that a PROMPT_RECOVERY_* variable can set too."""
    return typer.Option(f"--{name}", help=help, envvar=f"PROMPT_RECOVERY_{name.upper().replace('-', '_')}", **settings)


ProfileName = Annotated[
    str | None, option("profile", "`small`, `paper` or a TOML file. Default: what fits this machine.")
]
DataDir = Annotated[Path | None, option("data-dir", "Where labels and versions are kept. Default: your data folder.")]
Input = Annotated[
    str, typer.Argument(help="A .jsonl, .json, .csv, .tsv, .parquet or .xlsx file, or a Hub dataset's OWNER/NAME.")
]
NoHeader = Annotated[bool, typer.Option("--no-header", help="The first row is data. Give the columns by number.")]
Part = Annotated[str | None, typer.Option(help="A workbook's sheet or a dataset's split, where it has several.")]
Scope = Annotated[str | None, typer.Option("--collection", help="Only this collection. Default: all.")]
OriginalColumn = Annotated[str | None, typer.Option(help="The column with the originals, or `none`.")]
RewrittenColumn = Annotated[str | None, typer.Option(help="The column with the rewrites.")]
PromptColumn = Annotated[str | None, typer.Option(help="The column with the true prompts.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


# Closed when the command ends, however it ends.
AT_THE_END = ExitStack()


def data_folder(data_dir: Path | None) -> Path:
    return data_dir or user_data_path("prompt-recovery", appauthor=False)


def open_kept(data_dir: Path | None) -> "tuple[Database, Keeper | None]":
    from annotation import keeping

    database, keeper = keeping.open_kept(data_folder(data_dir))
    if keeper:
        AT_THE_END.callback(keeper.finish)
    return database, keeper


def open_database(data_dir: Path | None) -> "Database":
    return open_kept(data_dir)[0]


def open_service(profile: str | None, data_dir: Path | None) -> "Service":
    from annotation.service import Service

    return Service(open_database(data_dir), profile)


def open_profile(profile: str | None, database: "Database") -> "Profile":
    from annotation.versions import choose_profile

    return choose_profile(database, profile)
