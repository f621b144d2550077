"""Commands for whoever hosts the app. They load no model."""

from typing import Annotated

import typer

from ui.commands.options import DataDir, ProfileName, data_folder, open_database
from ui.commands.terminal import say, show

Place = Annotated[str | None, typer.Argument(help="A folder or hf://OWNER/NAME. Default: PROMPT_RECOVERY_BACKUP.")]


def deploy(
    name: Annotated[str, typer.Argument(help="The Space, as OWNER/NAME.")],
    hardware: Annotated[
        str | None, typer.Option(help="Such as `zero-a10g` or `t4-small`. Paid ones are billed.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Make a new Space private.")] = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Create or update a Hugging Face Space, with private storage and you as its admin."""
    from annotation import deployment

    done = deployment.deploy(name, hardware, private)
    show(f"The Space is building at {done.address}")
    say(f"Its admin is {done.admin}, and its snapshots go to {done.snapshots}.")
    say("Its secret HF_TOKEN lets it write there. docs/hosting.md says how to give it a narrower token.")


def backup(place: Place = None, profile: ProfileName = None, data_dir: DataDir = None) -> None:
    """Take a snapshot of the database and the model versions."""
    from annotation.keeping import back_up

    show(f"Wrote {back_up(open_database(data_dir), place)}.")


def restore(
    place: Place = None,
    snapshot: Annotated[str | None, typer.Option(help="Its name. Default: the newest.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Only list the snapshots.")] = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Replace the data with a snapshot's, or a .db file's. A copy of what it replaces is kept."""
    from annotation import keeping
    from storage.database import Database

    if listing:
        for name in sorted(one for one in keeping.chosen_shelf(place).names() if one.endswith(".db.gz")):
            show(name)
        return
    # Not `open_database`, which stops at a newest snapshot that is damaged.
    restored, replaced = keeping.restore(Database(data_folder(data_dir)), place, snapshot)
    show(f"Restored {restored}." + (f" What it replaced is in {replaced}." if replaced else ""))
    open_database(data_dir)


def copy_database(profile: ProfileName = None, data_dir: DataDir = None) -> None:
    """Copy the data folder's database and versions into the empty one at PROMPT_RECOVERY_DATABASE_URL."""
    from annotation.keeping import copy_to_server
    from annotation.labels import counts

    copied = counts(copy_to_server(data_folder(data_dir)))
    show(f"Copied. Pairs: {copied.pairs:,}. With a prompt: {copied.labelled:,}.")


def erase(
    person: Annotated[str | None, typer.Option(help="Erase this person's account and answers.")] = None,
    pair: Annotated[str | None, typer.Option(help="Erase the pair with this key.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Erase data for good: from the history, all snapshots, and the versions trained on it."""
    from annotation import erasure
    from recover import InputError, RecoveryError
    from ui.wording import ERASING

    if bool(person) == bool(pair):
        raise InputError("Give either --person or --pair.")
    if not yes:
        typer.confirm(ERASING, abort=True, err=True)
    database = open_database(data_dir)
    erased = erasure.erase_person(database, person) if person else erasure.erase_pair(database, pair or "")
    show(erased.summary)
    if erased.problems:
        raise RecoveryError(" ".join(erased.problems))
