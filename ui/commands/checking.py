"""Commands that check a prompt against a pair."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ui.commands.options import AsJson, DataDir, ProfileName, open_service
from ui.commands.terminal import say, show

if TYPE_CHECKING:
    from annotation.service import Service

Original = Annotated[str, typer.Argument(help="The original text.")]
Rewritten = Annotated[str, typer.Argument(help="Its rewrite.")]
Prompt = Annotated[str | None, typer.Option(help="The prompt to check. Default: the recovered one.")]


def _prepared(original: str, rewritten: str, prompt: str | None, *where: Any) -> "tuple[Service, str]":
    from recover.case import Case

    case = Case.of([(original, rewritten)], typed=[] if prompt is None else [prompt])
    service = open_service(*where)
    return service, prompt or service.recover(case).rewrite_prompt


def replay(
    original: Original,
    rewritten: Rewritten,
    prompt: Prompt = None,
    as_json: AsJson = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Run a prompt on the original, and compare the outcome with the real rewrite."""
    from recover.pairs import check_replayable

    check_replayable(original, rewritten)
    service, prompt = _prepared(original, rewritten, prompt, profile, data_dir)
    result = service.replay(original, rewritten, prompt)
    if as_json:
        typer.echo(json.dumps(asdict(result)))
        return
    say(f"{result.model}, with the prompt: {prompt}")
    show(result.text + (" …" if result.cut_off else ""))
    say(f"Similarity to the real rewrite: {result.similarity:.2f}. The original has {result.original_similarity:.2f}.")


def explain(
    original: Original,
    rewritten: Rewritten,
    prompt: Prompt = None,
    as_json: AsJson = False,
    profile: ProfileName = None,
    data_dir: DataDir = None,
) -> None:
    """Show the words of the rewrite that a prompt explains best."""
    service, prompt = _prepared(original, rewritten, prompt, profile, data_dir)
    result = service.explain(original, rewritten, prompt)
    if as_json:
        typer.echo(json.dumps(asdict(result)))
        return
    say(f"Words in [brackets] are likelier with the prompt: {prompt}")
    marked = (
        one.text.replace(one.text.strip(), f"[{one.text.strip()}]") if one.is_explained else one.text
        for one in result.words
    )
    show("".join(marked).strip() + (" …" if result.cut_off else ""))
    say(f"Perplexity: {result.perplexity:.1f} with the prompt, {result.perplexity_without:.1f} without.")
