"""What the Admin tab shows."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from annotation import jobs
from annotation.labels import Counts
from annotation.readiness import Readiness
from recover.evaluation.statistics import Estimate
from recover.version_card import Card
from storage.tables import Job, now
from ui.pages.markup import Html, action, hint, join, message, table, tag, tiles
from ui.screens.widgets import open_pair
from ui.wording import ELSEWHERE, describe_data, describe_retired, describe_scores

_MOST_DOUBTFUL_SHOWN = 100


def labels_summary(counts: Counts, ready: Readiness) -> Html:
    figures = [
        (ready.new_labels, "new since the serving version"),
        (counts.labelled, "labelled"),
        (counts.pairs, "pairs in all"),
    ]
    download = tag("a", "Download all as JSON Lines", href="download/labels.jsonl", download="", class_="action")
    pending = f"{counts.pending:,} answers or flags wait for review on the Browse tab."
    return join(
        [
            tiles((f"{number:,}", name) for number, name in figures),
            hint(pending) if counts.pending else None,
            download if counts.pairs else None,
        ]
    )


def outlook(ready: Readiness, minutes: float) -> Html:
    if ready.shortfall:
        return message(ready.shortfall)
    if not ready.trains_adapters:
        return join([message(ELSEWHERE), hint(f"Estimated time: about {min(ready.minutes, minutes):g} minutes.")])
    if ready.minutes <= minutes:
        return hint(f"Estimated time: about {ready.minutes} minutes.")
    return hint(
        f"Estimated time: the whole budget of {minutes:g} minutes. "
        f"Full training would take about {ready.minutes}, so it may learn from only the most varied labels."
    )


def job_status(job: Job | None) -> Html:
    if not job:
        return Html()
    if job.status == jobs.RUNNING:
        spent = int((now() - job.started_at).total_seconds())
        return tag(
            "div",
            tag("strong", f"{job.phase}: {job.done:.0%}"),
            tag("progress", value=job.done, max=1, aria_label=job.phase),
            hint(
                f"Started {spent // 60} min {spent % 60} s ago, with a budget of {job.minutes:g} min. "
                "You can close this page."
            ),
            class_="running",
        )
    if job.status == jobs.CRASHED:
        return message(f"The {job.kind} stopped. {job.message} It can resume from its last checkpoint.", "error")
    succeeded = job.status == jobs.FINISHED and job.result.get("promoted", True)
    return message(job.message, "success" if succeeded else "info")


def comparison(job: Job | None) -> Html:
    if not job or not (found := job.result.get("comparison")):
        return Html()
    figures = [
        (_estimate(found["serving"]), "SCS before"),
        (_estimate(found["new"]), "SCS of the new version"),
        (f"{found['best_constant']:.3f}", "SCS of the best constant answer"),
    ]
    rows = (
        [one["truth"], f"{one['old']} ({one['old_scs']:.2f})", f"{one['new']} ({one['new_scs']:.2f})"]
        for one in found["examples"]
    )
    return join(
        [
            tiles(figures),
            hint(
                f"On the same {found['rows']} held-out labels; ± is the 95% interval. "
                f"SCS is closeness in meaning to the label, from 0 to 1. "
                f"Change on the model-written data: {found['stage1_change']:+.3f}."
            ),
            table(["Label", "Before", "New version"], rows, "comparison"),
        ]
    )


def _estimate(estimate: dict[str, Any]) -> str:
    return str(Estimate(**estimate))


def versions_table(cards: Sequence[Card], serving_id: str, published_id: str | None, retired: list[str]) -> Html:
    published_id = published_id or cards[-1].id
    rows = (
        [
            join(
                [
                    tag("b", card.id),
                    hint(f"{card.created:%Y-%m-%d %H:%M} UTC", ", shipped" if card is cards[-1] else None),
                ]
            ),
            " ".join([describe_data(card), *card.notes]),
            describe_scores(card),
            tag(
                "span",
                tag("span", "Serving", class_="badge") if card.id == serving_id else action("Serve", "serve", card.id),
                tag("span", "Public", class_="badge")
                if card.id == published_id
                else action("Publish", "publish", card.id),
                tag("a", "Download", href=f"download/versions/{quote(card.id)}.zip", download="", class_="action"),
                class_="actions",
            ),
        ]
        for card in cards
    )
    listed = table(["Version", "Data", "Score", ""], rows, "versions")
    return join([listed, hint(describe_retired(retired)) if retired else None])


def doubtful_labels(points: Sequence[dict[str, Any]]) -> Html:
    doubtful = [point for point in points if point["doubtful"]][:_MOST_DOUBTFUL_SHOWN]
    rows = (
        [point["prompt"], point["rewrite_opening"], point["region"], open_pair("Open", point["key"])]
        for point in doubtful
    )
    legend = hint(
        "Easy labels are learned at once, ambiguous ones change most between passes, and hard ones stay unlikely. "
        "A cross marks a label that its own pair explains no better than another pair does."
    )
    return join([legend, table(["Probably wrong", "Rewrite", "Region", ""], rows, "doubtful") if doubtful else None])
