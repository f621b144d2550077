"""The `prompt-recovery` command. Commands import what they need when they run, so that `--help` is quick."""

import logging
import os
import sys
from collections.abc import Sequence

import typer

from ui.commands import answering, checking, data, hosting, team, training
from ui.commands.options import AT_THE_END
from ui.commands.terminal import Messages, say

app = typer.Typer(
    help="Given a text and a language model's rewrite of it, recover the instruction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    answering.serve,
    answering.recover,
    answering.batch,
    answering.evaluate,
    checking.replay,
    checking.explain,
    data.import_,
    data.imports,
    data.export,
    team.collections,
    team.duplicates,
    team.revert,
    team.people,
    training.retrain,
    training.data_map,
    training.versions,
    training.train,
    training.synthesize,
    hosting.deploy,
    hosting.backup,
    hosting.restore,
    hosting.copy_database,
    hosting.erase,
):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)


def main(arguments: Sequence[str] | None = None) -> None:
    from recover.errors import RecoveryError
    from storage import StorageError

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    for package in ("recover", "annotation", "storage"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [Messages()]
    try:
        with AT_THE_END:
            app(arguments, prog_name="prompt-recovery")
    except (RecoveryError, StorageError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
