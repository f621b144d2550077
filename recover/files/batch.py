"""Answers a file of pairs. Answers are journalled beside the output, so an interrupted run carries on."""

import csv
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recover.case import MOST_PAIRS_READ, Case, Pair
from recover.errors import InputError, RecoveryError
from recover.files.jsonl import append_jsonl, replacing, resume_jsonl, write_jsonl
from recover.files.reader import Row
from recover.files.spreadsheet import safe_cell
from recover.pairs import digest, pair_key
from recover.result import Recovery

log = logging.getLogger(__name__)

# Kaggle's format has no place for an error, and needs a prompt in every row.
NO_ANSWER = "Rewrite this text."

Answering = Callable[[Sequence[Case]], Sequence[Recovery | RecoveryError]]


def check_output(out: Path, source: Path) -> None:
    if out.suffix.lower() not in (".jsonl", ".csv"):
        raise InputError(f"Cannot write {out.name}: name a .jsonl or a .csv file.")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError("The output would overwrite the input. Name another file.")
    if not out.parent.is_dir() or out.is_dir():
        raise InputError(f"Cannot write {out}: it must be a file in an existing folder.")


def run_batch(
    rows: Sequence[Row],
    out: Path,
    recover: Answering,
    setup: str,
    on_row: Callable[[int], None] = lambda done: None,
    at_once: int = 1,
) -> list[tuple[int, str]]:
    """Write one answer for each row, in order, and return the (line, cause) of those that failed.

    `setup` names whatever else decides the answers; a journal from another setup is not used.
    """
    journal, known = _journal(out)
    cases, places = _cases(rows, setup)
    served = Counter(key for key, _ in places.values())
    waiting = [key for key in cases if key not in known]
    done = len(rows) - sum(served[key] for key in waiting)
    worth_retrying = False
    on_row(done)
    for first in range(0, len(waiting), at_once):
        keys = waiting[first : first + at_once]
        for key, result in zip(keys, recover([cases[key] for key in keys]), strict=True):
            if isinstance(result, RecoveryError):
                known[key] = {"error": str(result)}
                worth_retrying |= not isinstance(result, InputError)
            else:
                known[key] = result.to_dict()
                append_jsonl(journal, [{"key": key, "answer": known[key]}])
            done += served[key]
        on_row(done)
    answers = [
        {"error": row.error} if row.error else _line(row, known[places[at][0]], cases[places[at][0]], places[at][1])
        for at, row in enumerate(rows)
    ]

    if out.suffix.lower() == ".csv":
        write_submission(out, rows, answers)
    else:
        ids = ({} if row.id is None else {"id": row.id} for row in rows)
        write_jsonl(out, (named | answer for named, answer in zip(ids, answers, strict=True)))
    if not worth_retrying:
        journal.unlink()
    return [(row.line, answer["error"]) for row, answer in zip(rows, answers, strict=True) if "error" in answer]


def _journal(out: Path) -> tuple[Path, dict[str, Any]]:
    journal = out.with_name(f"{out.name}.partial")
    return journal, {entry["key"]: entry["answer"] for entry in resume_jsonl(journal, "key")}


def in_clusters(
    rows: Sequence[Row], out: Path, cluster: Callable[[list[Pair]], list[list[int]]], setup: str
) -> list[Row]:
    """Each usable row with its cluster's number as its group. The sorting is journalled like an answer."""
    usable = [at for at, row in enumerate(rows) if not row.error]
    pairs = [(rows[at].original, rows[at].rewritten) for at in usable]
    journal, known = _journal(out)
    if (found := known.get(key := digest(setup, "clusters", pairs))) is None:
        found = cluster(pairs) if pairs else []
        append_jsonl(journal, [{"key": key, "answer": found}])
    numbers = {usable[member]: str(number) for number, members in enumerate(found, 1) for member in members}
    return [replace(row, group=numbers.get(at)) for at, row in enumerate(rows)]


def _cases(rows: Sequence[Row], setup: str) -> tuple[dict[str, Case], dict[int, tuple[str, int]]]:
    """The distinct cases by key, and for each usable row its case's key and its pair's place there."""
    groups = defaultdict(list)
    for at, row in enumerate(rows):
        if not row.error:
            groups[at if row.group is None else row.group].append(at)
    cases: dict[str, Case] = {}
    places: dict[int, tuple[str, int]] = {}
    for members in groups.values():
        pairs = [(rows[at].original, rows[at].rewritten) for at in members]
        case = Case(tuple(pairs))
        cases[key := digest(setup, case.key)] = case
        places |= {at: (key, place) for place, at in enumerate(members)}
    return cases, places


def _line(row: Row, answer: dict[str, Any], case: Case, place: int) -> dict[str, Any]:
    if row.group is None or "error" in answer:
        return answer
    if misfit := place in answer["misfits"]:
        log.warning("Line %s does not fit its group.", row.line)
    # In a larger group, the row may not have been read.
    own = {"group": row.group, "fits_group": not misfit if misfit or len(case.pairs) <= MOST_PAIRS_READ else None}
    return answer | own | {"pair_key": pair_key(row.original, row.rewritten)}


def write_submission(out: Path, rows: Sequence[Row], answers: Sequence[dict[str, Any]]) -> None:
    with replacing(out) as file:
        writer = csv.writer(file)
        writer.writerow(["id", "rewrite_prompt"])
        for number, (row, answer) in enumerate(zip(rows, answers, strict=True)):
            writer.writerow(
                [safe_cell(number if row.id is None else row.id), safe_cell(answer.get("rewrite_prompt", NO_ANSWER))]
            )
