"""What the Recover tab shows in each of its states."""

from pathlib import Path

from annotation.people import Person
from annotation.service import Service
from recover import Candidate, Recovery
from recover.result import BANK, EVIDENT, LABELS, SAVED
from ui.pages.markup import Html, action, hint, join, message, table, tag

_SOURCES = {
    BANK: "a stock of known instructions",
    EVIDENT: "an edit that comparing the two texts shows",
    LABELS: "prompts you saved or imported",
    SAVED: "what you saved for this pair",
}


def empty() -> Html:
    return tag(
        "div",
        tag("strong", "The likely prompts will appear here."),
        hint("Paste a text and its rewrite, or try an example."),
        class_="empty",
    )


def working(first_answer: str | None = None, ahead: int = 0) -> Html:
    return tag(
        "div",
        tag("span", "First guess" if first_answer else "Reading the texts", class_="eyebrow"),
        tag("p", first_answer or "…", class_="best-prompt", dir="auto"),
        waiting("The language models are looking for better ones.", ahead),
        class_="best working",
        role="status",
    )


def waiting(doing: str, ahead: int) -> Html:
    place = f"{ahead} {'request is' if ahead == 1 else 'requests are'} ahead of yours."
    return hint(tag("span", class_="spinner"), place if ahead else doing)


def answer(result: Recovery, terms: Html, can_save: bool) -> Html:
    best = result.candidates[0]
    scs_name = "SCS" if result.has_reference else "Expected SCS"
    rows = (
        [
            rank,
            tag("span", one.prompt, dir="auto"),
            f"{one.shown_scs:.2f}",
            f"{one.perplexity:.1f}" if one.perplexity else "–",
            join(tag("span", source, class_="source") for source in one.sources),
            _actions(one, can_save),
        ]
        for rank, one in enumerate(result.candidates, 1)
    )
    headline = tag(
        "div",
        tag("span", "Your saved correction" if SAVED in best.sources else "Most likely prompt", class_="eyebrow"),
        tag("p", best.prompt, class_="best-prompt", dir="auto"),
        tag(
            "div",
            hint(f"{scs_name} {best.shown_scs:.2f}", None if result.has_reference else " (an estimate)"),
            _actions(best, can_save, True),
            class_="best-foot",
        ),
        class_="best",
        role="status",
    )
    candidates = table(["#", "Candidate", scs_name, "Perplexity", "From", ""], rows, "candidates")
    warnings = (message(one, "warning") for one in result.warnings)
    notes = (message(one) for one in result.notes if one not in result.warnings)
    return join([*warnings, headline, terms, candidates, *notes, _glossary(result)])


def _actions(candidate: Candidate, can_save: bool, primary: bool = False) -> Html:
    buttons = [action("Copy", "copy", candidate.prompt), action("Check", "check", candidate.prompt)]
    if can_save:
        buttons += [action("Edit", "edit", candidate.prompt), action("Accept", "accept", candidate.prompt, primary)]
    return tag("span", *buttons, class_="actions")


def _glossary(result: Recovery) -> Html:
    scs = (
        ("SCS", "how close in meaning a candidate is to your reference prompt, from 0 to 1.")
        if result.has_reference
        else ("Expected SCS", "an estimate of how close in meaning a candidate is to the true prompt, from 0 to 1.")
    )
    used = {source for one in result.candidates for source in one.sources}
    sources = "".join(f"; “{name}” is {meaning}" for name, meaning in _SOURCES.items() if name in used)
    terms = [
        scs,
        ("Perplexity", "how surprising the rewrite is, given this prompt. Lower explains it better."),
        ("From", f"the model that proposed it{sources}."),
    ]
    return tag("div", *(hint(tag("b", term), f": {meaning}") for term, meaning in terms), class_="glossary")


def saving_terms(person: Person | None, hub_name: str | None, saving_is_off: str | None) -> Html:
    if saving_is_off:
        return hint("Nothing you paste is stored on the server. You can download your correction below.")
    name = person.name if person else hub_name
    who = "its team can see and export them" if person else "a reviewer decides whether its team may use them"
    return hint(
        "Only this browser remembers your texts until you accept or save. Then both texts, the prompt and these "
        f"candidates are stored where this app runs{f', under your name ({name})' if name else ''}, and {who}. "
        "They may be used for training."
    )


def running_models(service: Service, for_team: bool = True) -> Html:
    setup = service.setup(for_team)
    engine, version_id = setup.engine, setup.version.card.id
    if service.borrowed:
        engine, version_id = service.borrowed.engine, service.version_on_the_gpu(for_team)
    proposers = " and ".join(Path(one.model).name for one in engine.team.proposers(setup.version))
    parts = [
        f"Profile {engine.profile.name} on the {'CPU' if engine.device == 'cpu' else 'GPU'}",
        f"proposed by {proposers or 'the prompt bank alone'}",
        f"perplexity by {Path(engine.team.scorer).name}" if engine.team.scorer else "no perplexity",
        f"SCS by {Path(engine.profile.encoder).name}",
        f"version {version_id}",
    ]
    return join([hint(" · ".join(parts)), *(message(notice, "warning") for notice in service.notices(for_team))])
