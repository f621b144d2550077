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
from recover.stages.drafts import Drafts, Tokens

_TOP_TOKENS = 40
# The last samples to finish are mostly rambling, and are not waited for.
_STRAGGLING_SHARE = 1 / 8


@dataclass(frozen=True)
class Continuation:
    tokens: Tokens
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
    drafts: Drafts | None = None,
    one_line: bool = True,
) -> list[list[Continuation]]:
    """For each context, every distinct continuation. The context alone seeds its draws."""
    growth = Growth(max(map(len, contexts)), (samples + 1) * (2 if drafts else 1), most_tokens)
    forest = Forest(model, len(contexts), growth)
    samplers = [_Sampler(*own, samples, growth) for own in zip(forest.trees, contexts, strict=True)]

    def is_finished(path: Tokens) -> bool:
        return path[-1] in model.end_ids or (one_line and "\n" in model.decode(list(path)).lstrip())

    while any(one.tips for one in samplers):
        top = forest.logits_after([one.extend(drafts or Drafts()) for one in samplers]).topk(_TOP_TOKENS)
        chances = torch.softmax(top.values.float() / temperature, -1).cpu().numpy()
        choices = zip(top.indices.tolist(), chances, strict=True)
        for one in samplers:
            one.grow(choices, is_finished)
    return [sorted(one.done, key=lambda found: (len(found.tokens), found.tokens)) for one in samplers]


class _Sampler:
    def __init__(self, tree: Tree, context: list[int], samples: int, growth: Growth) -> None:
        self._tree, self._seed, self._growth = tree, int(digest(context), 16), growth
        self._stragglers = int(samples * _STRAGGLING_SHARE)
        self._nodes: dict[Tokens, int] = {(): tree.add(ROOT, context)[-1]}
        self._asked: list[Tokens] = []
        self.tips = [Continuation((), samples, greedy=True)]
        self.done: list[Continuation] = []

    def extend(self, drafts: Drafts) -> list[int]:
        """Add the tips and the best guesses beyond them to the tree, and return their nodes."""
        guesses = (
            guess
            for tip in self.tips
            for guess in drafts.after(tip.tokens, max(tip.samples, 1) ** 0.5, self._growth.steps)
        )
        paths = [tip.tokens for tip in self.tips] + [path for _, path in sorted(guesses, reverse=True)]
        self._asked = paths[: self._growth.width]
        for path in filter(None, self._asked):
            (self._nodes[path],) = self._tree.add(self._nodes[path[:-1]], path[-1:])
        return [self._nodes[path] for path in self._asked]

    def grow(self, choices: Iterator[tuple[list[int], np.ndarray]], is_finished: Callable[[Tokens], bool]) -> None:
        """Takes the likeliest next tokens and their chances from `choices`, once for each node of `extend`."""
        known = {path: next(choices) for path in self._asked}
        parents, self.tips = self.tips, []
        while parents:
            parent = parents.pop()
            tokens, chances = known[parent.tokens]
            # Seeded by the path, so that guesses change only how soon a sample is finished.
            random = np.random.default_rng([self._seed, len(parent.tokens), *parent.tokens])
            for rank, count in _share_out(parent, chances, random).items():
                path = (*parent.tokens, tokens[rank])
                branch = Continuation(path, count, parent.greedy and rank == 0, is_finished(path))
                if branch.finished or len(path) == self._growth.steps:
                    self.done.append(branch)
                else:
                    (parents if path in known else self.tips).append(branch)
        if sum(tip.samples for tip in self.tips) <= self._stragglers and not any(tip.greedy for tip in self.tips):
            self.done, self.tips = self.done + self.tips, []


def _share_out(branch: Continuation, chances: np.ndarray, random: np.random.Generator) -> Counter[int]:
    """Samples for each next token, by rank. Evenly spaced draws follow the chances closer than independent ones."""
    draws = (np.arange(branch.samples) + random.random()) / max(branch.samples, 1)
    counts = Counter(np.searchsorted(chances.cumsum(), draws).clip(max=len(chances) - 1).tolist())
    if branch.greedy:
        counts.setdefault(0, 0)
    return counts
