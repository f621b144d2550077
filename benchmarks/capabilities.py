"""Groups, piles, a rewrite alone, plain edits, long texts and warnings, with `small` as installed.

python benchmarks/capabilities.py DEV.jsonl [groups] [pile] [alone] [edits] [long] [doubts]
"""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from paper_table import labelled, remember_proposals
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from recover import Engine, Example, Recovery
from recover.evaluation.evaluate import constant_scs
from recover.evaluation.statistics import estimate
from recover.files.jsonl import read_jsonl
from recover.stages import doubts
from recover.stages.clean import clean
from recover.stages.clusters import cluster

SAMPLE = 130
CASES = list(read_jsonl(Path(__file__).with_name("edit_cases.jsonl")))
rows, engine = labelled(sys.argv[1]), Engine.load("small")


def pair(row: Example) -> tuple[str, str]:
    return row.original_text, row.rewritten_text


def report(name: str, answers: list[Recovery], truths: list[str]) -> np.ndarray:
    scs = engine.metric.scs([answer.rewrite_prompt for answer in answers], truths)
    constant, expected = constant_scs(engine.metric, truths).mean(0).max(), [one.expected_scs for one in answers]
    print(
        f"{name}: {len(scs)} rows, {estimate(scs, truths)}, constant {constant:.3f}, expected {np.mean(expected):.3f}"
    )
    return scs


def groups() -> None:
    by_prompt = defaultdict(list)
    for row in rows:
        by_prompt[row.rewrite_prompt].append(pair(row))
    threes = {prompt: pairs[:3] for prompt, pairs in by_prompt.items() if len(pairs) >= 3}
    truths, trios = list(threes), list(threes.values())
    alone = report("One pair", [engine.recover(*one) for trio in trios for one in trio], np.repeat(truths, 3).tolist())
    together = report("Three pairs", answers := list(map(engine.recover_group, trios)), truths)
    print(f"Gain: {estimate(together - alone.reshape(-1, 3).mean(1), truths)}")
    mixed = [engine.recover_group([*trio, trios[at - len(trios) // 2][0]]) for at, trio in enumerate(trios)]
    print(f"A fourth pair from another prompt is named, alone, in {np.mean([one.misfits == [3] for one in mixed]):.0%}")
    print(f"True groups with a warning: {np.mean([bool(one.misfits) for one in answers]):.0%}")


def pile() -> None:
    truths, pairs = [row.rewrite_prompt for row in rows], list(map(pair, rows))
    quickly = cluster(engine.embed_pairs(pairs), engine.version)
    for name, found in {"Ours": engine.clusters(pairs), "The head alone": quickly}.items():
        labels = {member: number for number, members in enumerate(found) for member in members}
        score = adjusted_rand_score(truths, [labels[at] for at in sorted(labels)])
        print(f"{name}: {len(found)} clusters, ARI {score:.3f}")
    plain = engine.encoder.embed([row.rewritten_text for row in rows])
    scores = {
        count: adjusted_rand_score(
            truths, AgglomerativeClustering(count, metric="cosine", linkage="average").fit_predict(plain)
        )
        for count in (len(set(truths)), *range(100, len(rows), 20))
    }
    print(f"Plain embeddings: ARI {scores[len(set(truths))]:.3f} at the true count, {max(scores.values()):.3f} at best")


def alone() -> None:
    some = rows[:SAMPLE]
    report(
        "No original", [engine.recover("", row.rewritten_text) for row in some], [row.rewrite_prompt for row in some]
    )


def edits() -> None:
    answers = [engine.recover(case["original_text"], case["rewritten_text"]) for case in CASES]
    report("Plain edits", answers, [case["rewrite_prompt"] for case in CASES])
    right = Counter(case["kind"] for case, one in zip(CASES, answers, strict=True) if is_right(case, one))
    by_kind = ", ".join(f"{kind} {right[kind]}/{count}" for kind, count in Counter(c["kind"] for c in CASES).items())
    print(f"Right kind: {right.total()} of {len(CASES)} ({by_kind}); warned: {sum(bool(a.warnings) for a in answers)}")


def is_right(case: dict[str, str], answer: Recovery) -> bool:
    return bool(re.search(case["accept"], answer.rewrite_prompt, re.IGNORECASE))


def long() -> None:
    """Each pair as the last paragraph of 10,000 unchanged words."""
    some = [row for row in rows[:SAMPLE] if not clean(*pair(row)).preamble][:30]
    shared = " ".join(" ".join(row.original_text for row in rows[SAMPLE:]).split()[:10_000])
    truths = [row.rewrite_prompt for row in some]
    report("The paragraph alone", [engine.recover(*pair(row)) for row in some], truths)
    report(
        "After 10,000 words", [engine.recover(*(f"{shared}\n\n{text}" for text in pair(row))) for row in some], truths
    )


def warnings() -> None:
    kinds = {
        "As they are": list(map(pair, rows)),
        "Swapped": [pair(row)[::-1] for row in rows],
        "Another row's original": [(rows[at - 100].original_text, row.rewritten_text) for at, row in enumerate(rows)],
    }
    for name, pairs in kinds.items():
        vectors = engine.embed_pairs(pairs)
        found = [doubts.doubt(clean(*one), own, engine.version.head) for one, own in zip(pairs, vectors, strict=True)]
        shares = (
            f"{kind.lower()} {found.count(getattr(doubts, kind)) / len(found):.1%}"
            for kind in ("SWAPPED", "UNRELATED", "REFUSAL")
        )
        print(f"{name}: {', '.join(shares)}")


remember_proposals()
parts = {"groups": groups, "pile": pile, "alone": alone, "edits": edits, "long": long, "doubts": warnings}
for part in sys.argv[2:] or parts:
    parts[part]()
