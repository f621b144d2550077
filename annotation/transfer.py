"""Moves pairs and their prompts between files and the database."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import insert, select

from annotation.labels import pairs_with_settled_answer
from recover import InputError
from recover.files.columns import plain_name
from recover.files.jsonl import write_jsonl
from recover.files.reader import Row
from recover.pairs import pair_key
from storage.database import Database
from storage.tables import ACCEPTED, APPROVED, IMPORTED, PENDING, Answer, Pair

# Holds what an export says about each label. An import does not keep it as a column.
_ABOUT = "prompt_recovery"
_EXPORTED = {"original_text", "rewritten_text", "rewrite_prompt"}


@dataclass
class ImportReport:
    pairs: int = 0
    labels: int = 0
    known: int = 0
    conflicts: list[int] = field(default_factory=list)
    """Lines whose pair already has another prompt. The stored one stays settled; theirs is kept as pending."""
    skipped: list[tuple[int, str]] = field(default_factory=list)


def import_rows(database: Database, rows: Sequence[Row], author: str) -> ImportReport:
    """One transaction. Importing the same rows again adds nothing."""
    report = ImportReport(skipped=[(row.line, row.error) for row in rows if row.error])
    if len(report.skipped) == len(rows):
        raise InputError("No row can be imported. Line {}: {}".format(*report.skipped[0]))
    keyed = [(pair_key(row.original, row.rewritten), row) for row in rows if not row.error]
    with database.write() as session:
        stored = set(session.scalars(select(Pair.key)))
        prompts = defaultdict(set)
        for key, prompt in session.execute(select(Pair.key, Answer.prompt).join(Answer)):
            prompts[key].add(prompt)

        pairs, answers = [], []
        for key, row in keyed:
            new_prompt = row.prompt and row.prompt not in prompts[key]
            report.known += key in stored and not new_prompt
            if key not in stored:
                stored.add(key)
                pairs.append(
                    {"key": key, "original_text": row.original, "rewritten_text": row.rewritten, "extra": _extra(row)}
                )
            if row.prompt and new_prompt:
                if prompts[key]:
                    report.conflicts.append(row.line)
                answers.append(
                    (key, {"prompt": row.prompt, "status": PENDING if prompts[key] else APPROVED, "kind": _kind(row)})
                )
                prompts[key].add(row.prompt)
        if pairs:
            session.execute(insert(Pair), pairs)
        if answers:
            ids = {key: number for key, number in session.execute(select(Pair.key, Pair.id))}  # noqa: C416
            values = [answer | {"pair_id": ids[key], "author": author} for key, answer in answers]
            session.execute(insert(Answer), values)
    report.pairs, report.labels = len(pairs), len(answers) - len(report.conflicts)
    return report


def _kind(row: Row) -> str:
    """An accepted suggestion stays one through an export, so that it never validates the version that made it."""
    about = row.extra.get(_ABOUT)
    return ACCEPTED if isinstance(about, dict) and about.get("kind") == ACCEPTED else IMPORTED


def _extra(row: Row) -> dict[str, Any]:
    """A column that was passed over for another may carry a name that exports need."""
    kept = ((name, value) for name, value in row.extra.items() if name != _ABOUT)
    return {f"imported {name}" if plain_name(name) in _EXPORTED else name: value for name, value in kept}


def export_pairs(database: Database, out: Path) -> None:
    """A line for each pair, with its settled prompt or null."""
    if out.suffix.lower() != ".jsonl":
        raise InputError(f"Cannot write {out.name}: name a .jsonl file.")
    write_jsonl(out, _lines(database))


def _lines(database: Database) -> Iterator[dict[str, Any]]:
    with database.read() as session:
        pending = defaultdict(list)
        for pair_id, prompt in session.execute(select(Answer.pair_id, Answer.prompt).filter_by(status=PENDING)):
            pending[pair_id].append(prompt)
        for pair, answer in session.execute(pairs_with_settled_answer().execution_options(yield_per=1000)):
            about = answer and {
                "author": answer.author,
                "status": answer.status,
                "kind": answer.kind,
                "model_version": answer.model_version,
                "saved_at": f"{answer.created_at.isoformat(timespec='seconds')}Z",
                "pending_prompts": [prompt for prompt in pending.get(pair.id, []) if prompt != answer.prompt],
            }
            yield pair.extra | {
                "original_text": pair.original_text,
                "rewritten_text": pair.rewritten_text,
                "rewrite_prompt": answer.prompt if answer else None,
                _ABOUT: about,
            }
