"""Perplexity of the rewrite's opening, given the original and a prompt. Low means the prompt explains the rewrite."""

from collections.abc import Sequence

import torch

from recover.models.language_model import LanguageModel
from recover.models.token_forest import ROOT, Forest
from recover.profile import Profile
from recover.stages.clean import Evidence

# Logits held at once for a pair: 64 MB in fp32. A GPU pays more for each pass than for its size, and takes more.
LOGITS_AT_ONCE, LOGITS_AT_ONCE_ON_A_GPU = 2**24, 2**26
_ROWS_IN_THE_CPU_CACHE = 8

# No proposal is as long. Attention over all of a list's prompts grows with the square of their length.
_PROMPT_TOKENS = 96

Task = tuple[Evidence, Sequence[str]]
"""A pair, and the prompts to score on it."""


def scoring_tokens(
    model: LanguageModel, profile: Profile, evidence: Evidence, prompts: Sequence[str]
) -> tuple[list[int], list[list[int]], list[int]]:
    """The shared prefix, each prompt's tokens, and the scored tokens. The original comes first so that it is shared."""
    prefix = model.turn_start + model.encode(model.opening(evidence.original, profile.original_tokens) + "\n\n")
    middles = [model.encode(prompt)[:_PROMPT_TOKENS] + model.answer_start for prompt in prompts]
    return prefix, middles, model.encode_answer(evidence.rewrite, profile.scored_tokens)


def token_losses(model: LanguageModel, profile: Profile, tasks: Sequence[Task]) -> list[torch.Tensor]:
    """For each task, a row for each prompt and a column for each of the rewrite's scored tokens."""
    model.use_adapter(None)
    forest, device = Forest(model, len(tasks)), model.network.device
    nodes, targets = [], []
    for tree, task in zip(forest.trees, tasks, strict=True):
        prefix, middles, rewrite = scoring_tokens(model, profile, *task)
        fork = tree.add(ROOT, prefix)[-1]
        nodes.append([node for middle in middles for node in tree.add(fork, middle + rewrite[:-1])[-len(rewrite) :]])
        targets.append(rewrite * len(middles))

    chunk = max(1, (LOGITS_AT_ONCE if device.type == "cpu" else LOGITS_AT_ONCE_ON_A_GPU) // len(model.tokenizer))
    passes = []
    for start in range(0, max(map(len, nodes)), chunk):
        if start:
            forest.shed()
        wanted = [own[start : start + chunk] for own in nodes]
        truth = torch.tensor([token for own in targets for token in own[start : start + chunk]], device=device)
        losses = _losses(forest.logits_after(wanted), truth)
        passes.append(losses.cpu().split(list(map(len, wanted))))
    return [torch.cat(own).view(len(prompts), -1) for (_, prompts), *own in zip(tasks, *passes, strict=True)]


def _losses(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    rows = _ROWS_IN_THE_CPU_CACHE if logits.is_cpu else len(logits)
    parts = zip(logits.split(rows), truth.split(rows), strict=True)
    return torch.cat([torch.nn.functional.cross_entropy(some.float(), true, reduction="none") for some, true in parts])


def perplexities(model: LanguageModel, profile: Profile, tasks: Sequence[Task]) -> list[list[float]]:
    return [losses.mean(1).exp().tolist() for losses in token_losses(model, profile, tasks)]
