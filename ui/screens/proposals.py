"""The Browse tab's list of visitors' suggestions, for reviewers."""

from annotation import proposals
from annotation.people import ANNOTATOR, REVIEWER
from storage.tables import Proposal
from ui.pages.markup import Html, heading, hint, join, tag
from ui.screens import widgets
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button

screen = Screen("proposals")

_SHOWN = 10


@screen.call(ANNOTATOR)
def load(caller: Caller) -> Html:
    oldest, total = proposals.waiting(caller.database, _SHOWN) if caller.person.may(REVIEWER) else ([], 0)
    if not total:
        return Html()
    about = f"{total:,} waiting. An approved one becomes its pair's label; new pairs go to “{proposals.COLLECTION}”."
    everything = [one.id for one, _ in oldest]
    rejecting = button(f"Reject these {len(oldest)}", "reject", confirm="Reject all that are shown?", ids=everything)
    entries = (_entry(*one) for one in oldest)
    return join([heading("Visitors' suggestions", about), *entries, widgets.row(rejecting) if total > 1 else None])


def _entry(proposal: Proposal, label: str | None) -> Html:
    replaces = f" · would replace “{label}”" if label and label != proposal.prompt else ""
    return tag(
        "details",
        tag("summary", tag("span", proposal.prompt, dir="auto")),
        hint(f"{proposal.author}, {widgets.when(proposal.created_at)}{replaces}"),
        widgets.differences(proposal.original_text, proposal.rewritten_text),
        widgets.row(
            button("Approve", "approve", primary=True, id=proposal.id), button("Reject", "reject", ids=[proposal.id])
        ),
        class_="proposal",
    )


@screen.call(REVIEWER)
def approve(caller: Caller, id: str) -> Reply:
    proposals.approve(caller.database, id)
    return Reply(load(caller), changed=True)


@screen.call(REVIEWER)
def reject(caller: Caller, ids: list[str]) -> Html:
    proposals.reject(caller.database, ids)
    return load(caller)
