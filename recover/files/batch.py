"""Answers a file of pairs. Answers are journalled beside the output, so an interrupted run carries on."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from recover.errors import InputError, RecoveryError
from recover.files.jsonl import append_jsonl, replacing, resume_jsonl, write_jsonl
from recover.files.reader import Row
from recover.files.spreadsheet import safe_cell
from recover.pairs import digest, pair_key
from recover.result import Recovery

# Kaggle's format has no place for an error, and needs a prompt in every row.
NO_ANSWER = "Rewrite this text."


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
    recover: Callable[[str, str], Recovery],
    setup: str,
    on_row: Callable[[int], None] = lambda done: None,
) -> list[tuple[int, str]]:
    """Write one answer for each row, in order, and return the (line, cause) of those that failed.

    `setup` names whatever else decides the answers; a journal from another setup is not used.
    """
    journal = out.with_name(f"{out.name}.partial")
    known = {entry["key"]: entry["answer"] for entry in resume_jsonl(journal, "key")}
    answers = []
    worth_retrying = False
    for row in rows:
        key = digest(setup, pair_key(row.original, row.rewritten))
        try:
            if row.error:
                raise InputError(row.error)
            if key not in known:
                known[key] = recover(row.original, row.rewritten).to_dict()
                append_jsonl(journal, [{"key": key, "answer": known[key]}])
            answers.append(known[key])
        except RecoveryError as error:
            answers.append({"error": str(error)})
            worth_retrying |= not isinstance(error, InputError)
        on_row(len(answers))

    if out.suffix.lower() == ".csv":
        write_submission(out, rows, answers)
    else:
        ids = ({} if row.id is None else {"id": row.id} for row in rows)
        write_jsonl(out, (named | answer for named, answer in zip(ids, answers, strict=True)))
    if not worth_retrying:
        journal.unlink()
    return [(row.line, answer["error"]) for row, answer in zip(rows, answers, strict=True) if "error" in answer]


def write_submission(out: Path, rows: Sequence[Row], answers: Sequence[dict[str, Any]]) -> None:
    with replacing(out) as file:
        writer = csv.writer(file)
        writer.writerow(["id", "rewrite_prompt"])
        for number, (row, answer) in enumerate(zip(rows, answers, strict=True)):
            writer.writerow(
                [safe_cell(number if row.id is None else row.id), safe_cell(answer.get("rewrite_prompt", NO_ANSWER))]
            )
