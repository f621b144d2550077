"""The model-written data of stage 1: a folder with `triples/*.jsonl` and `instructions/*.txt`."""

from functools import cache
from pathlib import Path

from recover.files.jsonl import read_jsonl
from recover.pairs import Example


@cache
def read_triples(folder: Path) -> tuple[Example, ...]:
    files = sorted(folder.glob("triples/*.jsonl"))
    rows = (row for path in files for row in read_jsonl(path))
    return tuple(Example(row["original_text"], row["rewritten_text"], row["rewrite_prompt"]) for row in rows)


def read_instructions(folder: Path) -> list[str]:
    """Every distinct instruction, with or without a triple."""
    files = sorted(folder.glob("instructions/*.txt"))
    listed = [line for path in files for line in path.read_text(encoding="utf-8").splitlines() if line]
    return list(dict.fromkeys([*listed, *(triple.rewrite_prompt for triple in read_triples(folder))]))


@cache
def triples_by_prompt(folder: Path) -> dict[str, Example]:
    return {triple.rewrite_prompt: triple for triple in read_triples(folder)}
