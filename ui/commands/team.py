"""Commands for whoever leads the annotation. They load no model."""

from typing import Annotated

import typer

from ui.commands.options import DataDir, ProfileName, Scope, open_database
from ui.commands.terminal import show, show_table

_OPENING = 60


def collections(
    name: Annotated[str | None, typer.Argument(help="The collection to change.")] = None,
    overlap: Annotated[int | None, typer.Option(help="How many people answer each pair.")] = None,
    order: Annotated[str | None, typer.Option(help="The queue's order: `teaching`, `random` or `file`.")] = None,
    blind_percent: Annotated[int | None, typer.Option(help="The share of pairs shown with no suggestions.")] = None,
    guidelines: Annotated[str | None, typer.Option(help="The text shown beside each pair.")] = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """List the collections with their progress, or change one's settings."""
    from annotation.collection import all_collections, configure, progress
    from recover import InputError

    database = open_database(data_dir)
    if name:
        configure(database, name, overlap, order, blind_percent, guidelines)
    elif any(setting is not None for setting in (overlap, order, blind_percent, guidelines)):
        raise InputError("Name the collection to change.")
    with database.read() as session:
        found = [(one, progress(session, one)) for one in all_collections(session)]
    show_table(
        ["Name", "Open", "Review", "Labelled", "Overlap", "Order", "Blind"],
        (
            [
                one.name,
                *(f"{count:,}" for count in (done.open, done.review, done.labelled, one.overlap)),
                one.queue_order,
                f"{one.blind_percent}%",
            ]
            for one, done in found
        ),
    )


def duplicates(collection: Scope = None, profile: ProfileName = None, data_dir: DataDir = None) -> None:
    """List each collection's groups of near-duplicates."""
    from annotation.collection import names
    from annotation.duplicates import groups

    database = open_database(data_dir)
    rows = [
        [
            name,
            str(member.twin_group),
            member.own_id or "",
            *(" ".join(text[:_OPENING].split()) for text in (pair.original_text, pair.rewritten_text)),
        ]
        for name in ([collection] if collection else names(database))
        for group in groups(database, name)
        for pair, member in group
    ]
    if rows:
        show_table(["Collection", "Group", "Id", "Original", "Rewrite"], rows)
    else:
        show("There are no near-duplicates.")


def revert(
    name: Annotated[str, typer.Argument(help="Whose answers.")],
    collection: Scope = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Withdraw all that one person answered by hand. The history keeps it."""
    from annotation import review
    from annotation.people import owner

    count = review.revert(open_database(data_dir), name, owner().name, collection)
    show(f"Withdrew {name}'s answers to {count:,} pairs.")


def people(
    name: Annotated[str | None, typer.Argument(help="The account to add or change.")] = None,
    role: Annotated[str | None, typer.Option(help="`annotator`, `reviewer` or `admin`.")] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new password.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the account. Its answers stay.")] = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """List the accounts, or add, change or remove one. A new account asks for its password."""
    from annotation import people as accounts
    from recover import InputError

    def ask() -> str:
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)

    database = open_database(data_dir)
    known = {one.name.casefold() for one in accounts.everyone(database)}
    if not name:
        if role or password or remove:
            raise InputError("Name the account to change.")
    elif remove:
        accounts.remove(database, name)
    elif name.strip().casefold() not in known and not password:
        accounts.add(database, name, role or (accounts.ANNOTATOR if known else accounts.ADMIN), ask())
    else:
        if role:
            accounts.set_role(database, name, role)
        if password:
            accounts.set_password(database, name, ask())
    show_table(["Name", "Role"], ([one.name, one.role] for one in accounts.everyone(database)))
