"""Commands that run the engine."""

import json
import signal
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ui.commands.options import (
    AsJson,
    DataDir,
    Input,
    NoHeader,
    OriginalColumn,
    Part,
    ProfileName,
    PromptColumn,
    RewrittenColumn,
    open_kept,
    open_service,
    option,
)
from ui.commands.terminal import progress_bar, say, say_skipped, show, show_table


def serve(
    profile: ProfileName = None,
    data_dir: DataDir = None,
    port: Annotated[int, option("port", "The port to listen on.", min=1, max=65535)] = 7860,
    host: Annotated[str | None, option("host", "The address to listen on. Default: this machine only.")] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Start the web app and its HTTP endpoint."""
    from annotation.host import on_zero_gpu

    if on_zero_gpu():
        import spaces  # noqa: F401  It must come before torch.

    from annotation.service import Service
    from ui.pages.server import launch

    database, keeper = open_kept(data_dir)
    page = launch(Service(database, profile, keeper), host, port, open_browser)
    # A Space or a container is stopped with SIGTERM, and the last snapshot comes after this returns.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    page.block_thread()


def recover(
    texts: Annotated[
        list[str],
        typer.Argument(
            help="An original and its rewrite; several such pairs that share a prompt; or one rewrite alone. "
            "Put `--` before the texts if one starts with a dash."
        ),
    ],
    reference: Annotated[str | None, typer.Option(help="The true prompt, to get the true SCS.")] = None,
    typed: Annotated[
        list[str] | None, typer.Option("--prompt", help="A prompt of your own to rank among the candidates.")
    ] = None,
    as_json: AsJson = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Recover the prompt of a pair, of several pairs, or of a rewrite alone."""
    from recover import InputError
    from recover.case import Case

    texts = ["", *texts] if len(texts) == 1 else texts
    if len(texts) % 2:
        raise InputError(f"There are {len(texts)} texts, and each pair has two. Put quotes around each text.")
    case = Case.of(list(zip(texts[::2], texts[1::2], strict=True)), reference, typed or [])
    if len(case.pairs) > 1:
        say(f"Reading {len(texts)} texts as {len(case.pairs)} pairs with one prompt.")
    result = open_service(profile, data_dir).recover(case)
    if as_json:
        typer.echo(json.dumps(result.to_dict()))
        return
    show_table(
        ["Prompt", "SCS" if result.has_reference else "Expected SCS", "Perplexity", "From"],
        (
            [
                one.prompt,
                f"{one.shown_scs:.2f}",
                f"{one.perplexity:.1f}" if one.perplexity else "",
                ", ".join(one.sources),
            ]
            for one in result.candidates
        ),
    )
    for note in result.notes:
        say(note)


def batch(
    file: Input,
    out: Annotated[Path, typer.Option(help="A .jsonl file for whole answers, or a .csv file in Kaggle's format.")],
    group_by: Annotated[str | None, typer.Option(help="Rows with one value in this column share a prompt.")] = None,
    find_groups: Annotated[
        bool, typer.Option("--find-groups", help="Sort the rows into clusters that seem to share a prompt.")
    ] = False,
    original_column: OriginalColumn = None,
    rewritten_column: RewrittenColumn = None,
    no_header: NoHeader = False,
    part: Part = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Recover the prompt of every row of a file. Run it again to resume."""
    from recover import InputError, crew
    from recover.case import check_pile
    from recover.files.batch import NO_ANSWER, check_output, in_clusters, run_batch
    from recover.files.columns import Columns
    from recover.files.reader import grouped_by, read_rows

    if group_by and find_groups:
        raise InputError("Give either --group-by or --find-groups.")
    if not (follows := crew.rank() > 0):
        check_output(out, Path(file))
        columns = Columns(original_column, rewritten_column, None, not no_header, part, group_by)
        rows = read_rows(file, columns, with_prompt=False)
        if find_groups:
            check_pile(sum(not row.error for row in rows))
        rows = grouped_by(rows, group_by) if group_by else rows
    service = open_service(profile, data_dir)
    setup = service.setup()
    answer = crew.Spread(partial(service.answer, setup=setup), setup.fingerprint)
    if follows:
        crew.follow({"answer": answer.answer})
        return
    with crew.leading(), progress_bar() as update:
        if find_groups:
            sorting = partial(
                setup.engine.clusters, version=setup.version, on_pair=lambda n: update("Sorting", n / len(rows))
            )
            rows = in_clusters(rows, out, sorting, setup.fingerprint)
            say(f"Found {len({row.group for row in rows if row.group}):,} groups.")
        at_once = setup.at_once * crew.size()
        failed = run_batch(rows, out, answer, setup.fingerprint, lambda n: update("Recovering", n / len(rows)), at_once)
    say_skipped(failed)
    if failed and out.suffix.lower() == ".csv":
        say(f"A submission needs a prompt in every row, so those rows say “{NO_ANSWER}”")
    show(f"Wrote {out}: {len(rows) - len(failed):,} answered, {len(failed):,} failed.")


def evaluate(
    file: Input,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only the first labelled rows.")] = None,
    as_json: AsJson = False,
    original_column: OriginalColumn = None,
    rewritten_column: RewrittenColumn = None,
    no_header: NoHeader = False,
    part: Part = None,
    prompt_column: PromptColumn = None,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Measure mean SCS on labelled rows, beside the constant answers."""
    from recover import Example, InputError
    from recover.files.columns import Columns
    from recover.files.reader import read_rows

    rows = read_rows(file, Columns(original_column, rewritten_column, prompt_column, not no_header, part))
    say_skipped((row.line, row.error or "There is no prompt.") for row in rows if not row.prompt)
    labelled = [Example(row.original, row.rewritten, row.prompt) for row in rows if row.prompt][:limit]
    if not labelled:
        raise InputError(f"{Path(file).name} has no row with a true prompt. Name its column with --prompt-column.")

    from recover.evaluation.evaluate import answer_all, score

    setup = open_service(profile, data_dir).setup()
    with progress_bar() as update:
        answers = answer_all(
            setup.engine, setup.version, labelled, lambda done: update("Recovering", done / len(labelled))
        )
    scores = score(setup.engine, setup.version, labelled, answers)
    if as_json:
        groups = {name: asdict(one) for name, one in scores.items()}
        typer.echo(json.dumps({"model_version": setup.version.card.id, "groups": groups}))
        return
    show(f"Profile {setup.engine.profile.name}, version {setup.version.card.id}. SCS with its 95% interval.")
    columns = list(scores.values())
    correlations = (one.expected_scs_rank_correlation for one in columns)
    show_table(
        ["", *scores],
        [
            ["Rows", *(f"{one.rows:,}" for one in columns)],
            ["SCS", *(str(one.scs) for one in columns)],
            ["Best constant", *(f"{one.best_constant:.3f}" for one in columns)],
            *(
                [f"  “{text[:25]}”", *(f"{one.constants[text]:.3f}" for one in columns)]
                for text in columns[0].constants
            ),
            ["Expected SCS: mean error", *(f"{one.expected_scs_error:.3f}" for one in columns)],
            ["  rank correlation", *("" if value is None else f"{value:.2f}" for value in correlations)],
        ],
    )
