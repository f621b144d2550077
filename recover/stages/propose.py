"""Continues one context greedily and by sampling, with one prefill for all.

Continuations that agree so far share a branch of the token tree, so "Rewrite this as a" is computed once.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch

from recover.models.language_model import LanguageModel
from recover.models.token_tree import ROOT, TokenTree
from recover.pairs import digest

_TOP_TOKENS = 40


@dataclass(frozen=True)
class Continuation:
    tokens: tuple[int, ...]
    samples: int
    """How many of the samples took this path."""
    greedy: bool
    finished: bool = False


def propose(
    model: LanguageModel, context: list[int], samples: int, most_tokens: int, temperature: float
) -> list[Continuation]:
    """Each distinct continuation, up to the end of its first line. The context alone seeds the draws."""
    random = np.random.default_rng(int(digest(context), 16))
    tree = TokenTree(model.network)
    growing = {tree.add(ROOT, context)[-1]: Continuation((), samples, greedy=True)}
    done = []
    while growing:
        top = tree.logits_after(list(growing)).topk(_TOP_TOKENS)
        chances = torch.softmax(top.values / temperature, -1).cpu().numpy()
        parents, growing = growing, {}
        for (node, parent), tokens, chance in zip(parents.items(), top.indices.tolist(), chances, strict=True):
            for rank, count in _share_out(parent, chance, random).items():
                token, greedy = tokens[rank], parent.greedy and rank == 0
                path = (*parent.tokens, token)
                if token in model.end_ids or "\n" in model.decode(list(path)).lstrip():
                    done.append(Continuation(path, count, greedy, finished=True))
                elif len(path) == most_tokens:
                    done.append(Continuation(path, count, greedy))
                else:
                    growing[tree.add(node, [token])[0]] = Continuation(path, count, greedy)
    return done


def _share_out(branch: Continuation, chances: np.ndarray, random: np.random.Generator) -> Counter[int]:
    """Samples for each next token, by rank. Evenly spaced draws follow the chances closer than independent ones."""
    draws = (np.arange(branch.samples) + random.random()) / max(branch.samples, 1)
    counts = Counter(np.searchsorted(chances.cumsum(), draws).clip(max=len(chances) - 1).tolist())
    if branch.greedy:
        counts.setdefault(0, 0)
    return counts
