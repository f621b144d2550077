"""Continues each context greedily and by sampling, with one prefill for all.

Continuations that agree so far share a branch of the token tree, so "Rewrite this as a" is computed once.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from recover.models.language_model import LanguageModel
from recover.models.token_forest import ROOT, Forest, Growth, Tree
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
    model: LanguageModel,
    contexts: Sequence[list[int]],
    samples: int,
    most_tokens: int,
    temperature: float,
    one_line: bool = True,
) -> list[list[Continuation]]:
    """For each context, every distinct continuation. The context alone seeds its draws."""
    forest = Forest(model, len(contexts), Growth(max(map(len, contexts)), samples + 1, most_tokens))
    growths = [_Growing(*own, samples) for own in zip(forest.trees, contexts, strict=True)]

    def is_finished(path: tuple[int, ...]) -> bool:
        return path[-1] in model.end_ids or (one_line and "\n" in model.decode(list(path)).lstrip())

    while any(one.tips for one in growths):
        top = forest.logits_after([list(one.tips) for one in growths]).topk(_TOP_TOKENS)
        choices = zip(top.indices.tolist(), torch.softmax(top.values / temperature, -1).cpu().numpy(), strict=True)
        for one in growths:
            one.grow(choices, is_finished, most_tokens)
    return [one.done for one in growths]


class _Growing:
    def __init__(self, tree: Tree, context: list[int], samples: int) -> None:
        self._tree, self._random = tree, np.random.default_rng(int(digest(context), 16))
        self.tips = {tree.add(ROOT, context)[-1]: Continuation((), samples, greedy=True)}
        self.done: list[Continuation] = []

    def grow(
        self,
        choices: Iterator[tuple[list[int], np.ndarray]],
        is_finished: Callable[[tuple[int, ...]], bool],
        most_tokens: int,
    ) -> None:
        """Takes the likeliest next tokens and their chances from `choices`, once for each tip."""
        parents, self.tips = self.tips, {}
        for node, parent in parents.items():
            tokens, chances = next(choices)
            for rank, count in _share_out(parent, chances, self._random).items():
                path = (*parent.tokens, tokens[rank])
                branch = Continuation(path, count, parent.greedy and rank == 0, is_finished(path))
                if branch.finished or len(path) == most_tokens:
                    self.done.append(branch)
                else:
                    self.tips[self._tree.add(node, path[-1:])[0]] = branch


def _share_out(branch: Continuation, chances: np.ndarray, random: np.random.Generator) -> Counter[int]:
    """Samples for each next token, by rank. Evenly spaced draws follow the chances closer than independent ones."""
    draws = (np.arange(branch.samples) + random.random()) / max(branch.samples, 1)
    counts = Counter(np.searchsorted(chances.cumsum(), draws).clip(max=len(chances) - 1).tolist())
    if branch.greedy:
        counts.setdefault(0, 0)
    return counts
