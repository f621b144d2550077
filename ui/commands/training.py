"""Commands that make and manage model versions."""

import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ui.commands.options import DataDir, ProfileName, Scope, open_database, open_profile
from ui.commands.terminal import progress_bar, say, show, show_table

if TYPE_CHECKING:
    from storage.tables import Job

Minutes = Annotated[float | None, typer.Option(help="The time budget. Default: 55.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start over instead of resuming an interrupted job.")]
_POLL_SECONDS = 0.5


def _on_every_process(command: Callable[..., None]) -> Callable[..., None]:
    """Under `accelerate launch`, the first process runs the command and the others help it."""

    @wraps(command)
    def run(**options: Any) -> None:
        from recover import crew

        if crew.rank():
            from recover.training.lora import help_to_train

            help_to_train()
        else:
            with crew.leading():
                command(**options)

    return run


@_on_every_process
def retrain(
    minutes: Minutes = None,
    fresh: Fresh = False,
    collection: Scope = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Stage 2: train a version on your labels, and serve it if it is better."""
    from annotation.jobs import RETRAIN

    if job := _run(RETRAIN, minutes, fresh, profile, data_dir, collection):
        found = job.result["comparison"]
        show(f"SCS on {found['rows']} held-out labels; the best constant scores {found['best_constant']:.3f}.")
        show_table(["Before", "New"], [[f"{found[name]['mean']:.3f}" for name in ("serving", "new")]])


@_on_every_process
def data_map(
    minutes: Minutes = None,
    fresh: Fresh = False,
    collection: Scope = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """List the labels that are probably wrong. The admin tab draws the map."""
    from annotation.jobs import DATA_MAP

    if job := _run(DATA_MAP, minutes, fresh, profile, data_dir, collection):
        doubtful = [point for point in job.result["points"] if point["doubtful"]]
        show_table(["Label", "Rewrite", "Region"], ([p["prompt"], p["rewrite_opening"], p["region"]] for p in doubtful))


@_on_every_process
def train(
    out: Annotated[Path | None, typer.Option(help="Write the version to this folder instead of serving it.")] = None,
    minutes: Minutes = None,
    fresh: Fresh = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Stage 1: train a profile's models on the model-written data."""
    from annotation.jobs import STAGE1, budget

    if not out:
        _run(STAGE1, minutes, fresh, profile, data_dir)
        return

    from recover.engine import Engine
    from recover.training.stage1 import build_stage1

    seconds = 60 * budget(minutes)
    engine = Engine(open_profile(profile, open_database(data_dir)))
    with progress_bar() as update:
        card = build_stage1(engine, out, seconds, fresh, lambda progress: update(progress.phase, progress.done))
    show(f"Wrote {card.id} to {out}.")


def _run(
    kind: str, minutes: float | None, fresh: bool, profile: str | None, data_dir: Path | None, scope: str | None = None
) -> "Job | None":
    """Run a job to its end. None means that it was declined."""
    from annotation import jobs
    from annotation.readiness import TooFewLabels, lacks_stage1
    from recover import RecoveryError, crew
    from ui.wording import STAGE1_FIRST

    database = open_database(data_dir)
    chosen = open_profile(profile, database)
    if kind == jobs.RETRAIN and lacks_stage1(database, chosen):
        say(f"{STAGE1_FIRST} `prompt-recovery train` runs it.")
    try:
        if not fresh and jobs.can_resume(database, chosen, kind):
            say(f"Resuming the interrupted {kind}, with its labels and budget. Use --fresh to start over.")
            job = jobs.resume(database, kind)
        else:
            job = jobs.start(database, chosen, kind, minutes, scope)
    except TooFewLabels as error:
        show(str(error))
        return None
    if crew.size() > 1:
        from annotation import worker

        say(f"Training in {crew.size()} processes. The Admin tab shows the progress.")
        worker.run(database, job.id)
    try:
        with progress_bar() as update:
            while job.status == jobs.RUNNING:
                update(job.phase, job.done)
                time.sleep(_POLL_SECONDS)
                job = jobs.latest(database, kind) or job
    except KeyboardInterrupt:
        jobs.stop(database, jobs.CRASHED, "Interrupted from the terminal.")
        say("Interrupted. Run the command again to resume.")
        raise
    if job.status != jobs.FINISHED:
        raise RecoveryError(job.message)
    show(job.message)
    return job


def versions(
    serve: Annotated[str | None, typer.Option(help="Serve this version, or `shipped`.")] = None,
    publish: Annotated[str | None, typer.Option(help="Give visitors this version, or `shipped`.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the serving version to this .zip file.")] = None,
    load: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Add a saved version.")] = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """List the model versions; roll back, save or load one."""
    from annotation import versions as stored
    from ui.wording import describe_data, describe_retired, describe_scores

    database = open_database(data_dir)
    chosen = open_profile(profile, database)
    if load:
        say(f"Added {stored.unpack(database, chosen, load).id}. Use --serve to switch to it.")
    if serve:
        stored.serve_version(database, chosen, serve)
    if publish:
        stored.publish(database, chosen, publish)
    serving = stored.serving_id(database, chosen)
    if save:
        stored.pack(database, chosen, serving, save)
        say(f"Wrote {serving} to {save}.")
    for card in stored.cards(database, chosen):
        show(f"{'*' if card.id == serving else ' '} {card.id}  {describe_data(card)}  {describe_scores(card)}")
    if published := stored.published_id(database, chosen):
        show(f"Visitors get {published}.")
    if retired := stored.retired_ids(database, chosen):
        show(describe_retired(retired))


def synthesize(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="The .jsonl file to add triples to.")],
    attempts: Annotated[int, typer.Option(min=1, help="How many rewrites to try in all.")] = 1000,
    model: Annotated[str | None, typer.Option(help="The rewriting model. Default: the profile's first.")] = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Make stage-1 triples from the profile's instructions and originals. Run it again to resume."""
    from recover import InputError
    from recover.models.hardware import best_device
    from recover.team import Team
    from recover.training.synthesize import synthesize as make_triples

    chosen = open_profile(profile, open_database(data_dir))
    if not (name := model or next((proposer.model for proposer in chosen.proposers), None)):
        raise InputError(f"The profile {chosen.name} has no language model. Name one with --model.")
    rewriter = Team(chosen, best_device()).model(name)
    with progress_bar() as update:
        verdicts = make_triples(rewriter, chosen, out, attempts, lambda done: update("Rewriting", done / attempts))
    show(", ".join(f"{verdict}: {count:,}" for verdict, count in verdicts.most_common()) or "Nothing left to do.")
