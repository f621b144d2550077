"""Sentences that the page and the commands share."""

from recover.version_card import Card

STAGE1_FIRST = "This profile's models have had no stage 1. Retraining gives much better answers after it."
ERASING = "This cannot be undone. It also deletes all earlier snapshots, and versions trained on the data. Erase?"
ELSEWHERE = (
    "This hardware cannot train the adapters, so Retrain fits only the embedding head and the bank. For the rest, "
    "download the labels above; on a machine with a GPU run “prompt-recovery import”, “retrain” and "
    "“versions --save”; and load that file under Versions."
)


def describe_data(card: Card) -> str:
    if card.stage == 1:
        return f"Stage 1: {card.data.get('triples', 0):,} model-written triples."
    return f"Stage 2: {card.data.get('labels', 0):,} labels."


def describe_scores(card: Card) -> str:
    scores = card.scores
    if not {"scs", "best_constant"} <= scores.keys():
        return ""
    rows = f"{card.data.get('validation', 0):,} held-out {'triples' if card.stage == 1 else 'labels'}"
    return f"SCS {scores['scs']:.3f} on {rows} (best constant {scores['best_constant']:.3f})."


def describe_retired(version_ids: list[str]) -> str:
    return f"Retired, because they were trained on erased data: {', '.join(version_ids)}."
