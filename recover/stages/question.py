"""The words in which a language model is asked for the prompt. Training and proposing share them."""

from collections.abc import Sequence

from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.profile import Profile
from recover.stages.clean import Evidence, clean

_TASK = (
    "Each rewrite below was made from its original by following one instruction. "
    "An instruction names the form, style or edit, and never the topic."
)
_ASK = "Give the instruction behind the last rewrite, in one sentence."
# Without a primed answer, an untuned model tends to chat or to carry on with the rewrite.
PRIMER = "Instruction:"


def _show(model: LanguageModel, profile: Profile, evidence: Evidence) -> str:
    original = model.opening(evidence.original, profile.original_tokens)
    rewrite = model.opening(evidence.rewrite, profile.rewrite_tokens)
    facts = f" ({', '.join(evidence.facts)})" if evidence.facts else ""
    return (f"Original: {original}\n\n" if original else "") + f"Rewrite{facts}: {rewrite}"


def question(
    model: LanguageModel, profile: Profile, evidence: Evidence, shots: Sequence[Example] = (), tuned: bool = True
) -> list[int]:
    """The tokens that the model continues with a prompt. Shots come nearest first, and are shown nearest last."""
    parts = [
        f"{_show(model, profile, clean(shot.original_text, shot.rewritten_text))}\n\n"
        f"{PRIMER} {model.opening(shot.rewrite_prompt, 2 * profile.answer_tokens)}"
        for shot in reversed(shots)
    ]
    pairs = "\n\n---\n\n".join([*parts, _show(model, profile, evidence)])
    if tuned:
        return model.chat(f"{pairs}\n\nInstruction?")
    return model.chat(f"{_TASK}\n\n{pairs}\n\n{_ASK}") + model.encode_answer(PRIMER, profile.answer_tokens)
