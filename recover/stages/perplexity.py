"""Perplexity of the rewrite's opening, given the original and a prompt. Low means the prompt explains the rewrite."""

from collections.abc import Sequence

import torch

from recover.models.language_model import LanguageModel
from recover.models.token_tree import ROOT, TokenTree
from recover.profile import Profile
from recover.stages.clean import Evidence

# Logits held at once: 64 MB in fp32, whatever the vocabulary.
LOGITS_AT_ONCE = 2**24


def scoring_tokens(
    model: LanguageModel, profile: Profile, evidence: Evidence, prompts: Sequence[str]
) -> tuple[list[int], list[list[int]], list[int]]:
    """The shared prefix, each prompt's tokens, and the scored tokens. The original comes first so that it is shared."""
    prefix = model.turn_start + model.encode(model.opening(evidence.original, profile.original_tokens) + "\n\n")
    middles = [model.encode(prompt) + model.answer_start for prompt in prompts]
    return prefix, middles, model.encode_answer(evidence.rewrite, profile.scored_tokens)


def perplexities(model: LanguageModel, profile: Profile, evidence: Evidence, prompts: Sequence[str]) -> list[float]:
    prefix, middles, rewrite = scoring_tokens(model, profile, evidence, prompts)
    model.use_adapter(None)
    tree = TokenTree(model.network)
    fork = tree.add(ROOT, prefix)[-1]
    nodes = [node for middle in middles for node in tree.add(fork, middle + rewrite[:-1])[-len(rewrite) :]]
    targets = torch.tensor(rewrite * len(prompts), device=model.network.device)

    chunk = max(1, LOGITS_AT_ONCE // len(model.tokenizer))
    losses = [
        torch.nn.functional.cross_entropy(
            tree.logits_after(nodes[start : start + chunk]), targets[start : start + chunk], reduction="none"
        )
        for start in range(0, len(nodes), chunk)
    ]
    return torch.cat(losses).view(len(prompts), -1).mean(1).exp().tolist()
