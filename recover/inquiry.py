"""One case on its way to a short list. It calls no language model, so that the engine can batch those across cases.

pairs → passages → predict the prompt's embedding → briefs
proposals for each brief → leave out pairs that do not fit → add the bank's → short list of real alternatives
perplexities on each passage → signals for the ranker
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from recover.case import MOST_PAIRS_READ, Case
from recover.models.encoder import Encoder, unit
from recover.pairs import Example, pair_key
from recover.profile import Profile
from recover.result import SAVED, TYPED
from recover.stages import doubts, rank
from recover.stages.bank import Examples, Match, retrieve
from recover.stages.candidates import Pool, shortlist
from recover.stages.clean import Evidence, clean
from recover.stages.head import distinctive, embed_pairs
from recover.stages.notes import misfit_warnings, reading_notes
from recover.stages.passages import MOST_PASSAGES, passages
from recover.stages.perplexity import Task
from recover.team import Brief, Proposal
from recover.version import Version

_MOST_PERPLEXITY_WEIGHT = 7


@dataclass(frozen=True)
class Request:
    case: Case
    examples: Examples | None = None
    saved: str | None = None
    """A prompt that leads the answer."""


@dataclass(frozen=True)
class Shortlist:
    """A case's candidates with their signals, before the ranking."""

    prompts: list[str]
    sources: list[list[str]]
    signals: np.ndarray
    own: int
    """The prompts after so many are only there because the user typed them."""
    perplexities: list[float] | None
    warnings: list[str]
    notes: list[str]
    misfits: list[int]
    doubtful: bool
    drawn_on: list[Example]


@dataclass(frozen=True)
class _Reading:
    pair: int
    weight: float
    brief: Brief
    similar: Match | None


class Inquiry:
    def __init__(self, request: Request, profile: Profile, version: Version, encoder: Encoder) -> None:
        self._request, self._profile, self._version, self._encoder = request, profile, version, encoder
        pairs = request.case.pairs
        # A repeated pair is no new evidence.
        firsts: dict[str, int] = {}
        self._first_of = [firsts.setdefault(pair_key(*pair), at) for at, pair in enumerate(pairs)]
        distinct = list(firsts.values())
        chosen = np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_PAIRS_READ)).round().astype(int)
        self._unread = len(distinct) - len(chosen)
        self._wholes = {distinct[at]: clean(*pairs[distinct[at]]) for at in chosen}
        most = max(1, MOST_PASSAGES // len(chosen))
        found = [(at, one) for at, whole in self._wholes.items() for one in passages(whole, most)]
        vectors = embed_pairs(encoder, [*self._wholes.values(), *(one.evidence for _, one in found)])
        self._doubts = {
            at: doubts.doubt(whole, vector, version.head)
            for (at, whole), vector in zip(self._wholes.items(), vectors, strict=False)
        }
        self.pair_vector = vectors[0]
        """What the head reads of the first pair."""
        self._readings = [
            self._reading(at, one.weight, one.evidence, vector)
            for (at, one), vector in zip(found, vectors[len(chosen) :], strict=True)
        ]
        self._kept = self._readings
        """Without those of pairs that do not fit. `narrow` may run again, after a shared pass has failed."""
        self._vectors: dict[str, np.ndarray] = {}

    def _reading(self, pair: int, weight: float, evidence: Evidence, vector: np.ndarray) -> _Reading:
        head, examples = self._version.head, self._request.examples
        similar = examples.most_similar(vector, head, self._version.bank.centre) if examples else None
        predicted = head.predict(vector)
        labelled = [match.example for match in self._nearest(predicted) if match.example]
        return _Reading(
            pair, weight, Brief(evidence, predicted, similar.example if similar else None, labelled), similar
        )

    def _nearest(self, vector: np.ndarray) -> list[Match]:
        return retrieve(vector, max(self._profile.retrieved, 1), self._version.bank, self._request.examples)

    @property
    def briefs(self) -> list[Brief]:
        return [one.brief for one in self._readings]

    @property
    def first_answer(self) -> str:
        return self._nearest(self._predicted)[0].prompt

    @property
    def _predicted(self) -> np.ndarray:
        return unit(np.sum([one.weight * one.brief.predicted for one in self._kept], 0))

    def narrow(self, proposals: Sequence[Sequence[Proposal]]) -> list[Task]:
        """Take the proposals for each brief, and return the short list to score on each passage."""
        saved, typed = self._request.saved, self._request.case.typed
        given = [*filter(None, [saved]), *typed]
        self._vectors = dict(zip(given, self._encoder.embed(given), strict=True))
        proposals = self._without_misfits(proposals)
        similar = [one.similar for one in self._kept if one.similar]
        pool = self._pool(proposals, similar)
        found = len(pool.leads)
        for prompt in typed:
            pool.add(prompt, TYPED)

        leads = pool.leads
        prompts, votes = [lead.prompt for lead in leads], np.array([lead.votes for lead in leads], float)
        vectors, evidence = (
            np.array([self._vectors[one] for one in prompts]),
            [one.brief.evidence for one in self._kept],
        )
        table = rank.signals(evidence, prompts, vectors, votes, self._predicted, self._version.bank.centre)
        best, *others = rank.best_first(table[:found], self._version.ranker, self._profile.choose_by)
        # The models may know nothing like a similar pair's correction, so it gets a place whatever they think.
        others.sort(key=lambda row: all(prompts[row] != match.prompt for match in similar))
        order = sorted([best, *others], key=lambda row: prompts[row] != saved)
        kept = shortlist(leads, vectors, order, self._profile.candidates)
        self._own = len(kept)
        kept |= {row: leads[row].sources for row in map(prompts.index, typed) if row not in kept}
        self._prompts, self._table = [prompts[row] for row in kept], table[list(kept)]
        self._sources = [
            [source for source in sources if source != TYPED or prompts[row] in typed] for row, sources in kept.items()
        ]
        return [(one, self._prompts) for one in evidence]

    def kinds(self, proposals: Sequence[Sequence[Proposal]]) -> np.ndarray:
        """For each pair that is read, what sets its own answer apart from prompts in general."""
        prompts = [one.prompt for own in proposals for one in own if one.prompt not in self._vectors]
        self._vectors |= dict(zip(prompts, self._encoder.embed(prompts), strict=True))
        opinions = dict.fromkeys(self._wholes, np.zeros(1))
        for reading, own in zip(self._readings, proposals, strict=True):
            votes = (one.votes * self._vectors[one.prompt] for one in own)
            opinions[reading.pair] = opinions[reading.pair] + reading.weight * sum(votes, reading.brief.predicted)
        return distinctive(np.array(list(opinions.values())), self._version.bank.centre)

    def _without_misfits(self, proposals: Sequence[Sequence[Proposal]]) -> list[Sequence[Proposal]]:
        self._misfits = [list(self._wholes)[at] for at in doubts.misfits(self.kinds(proposals))]
        left_out = self._misfits if len(self._misfits) < len(self._wholes) else []
        kept = [at for at, one in enumerate(self._readings) if one.pair not in left_out]
        self._kept = [self._readings[at] for at in kept]
        return [proposals[at] for at in kept]

    def _pool(self, proposals: Sequence[Sequence[Proposal]], similar: Sequence[Match]) -> Pool:
        pool, retrieved = Pool(), self._profile.retrieved
        if self._request.saved:
            pool.add(self._request.saved, SAVED)
        for reading, own in zip(self._kept, proposals, strict=True):
            for one in own:
                pool.add(one.prompt, one.source, reading.weight * one.votes)
        proposed, nearest = pool.leads, self._nearest(self._predicted)
        # With no usable proposal the bank answers, also in a profile that otherwise does without it.
        matches = nearest[: retrieved or int(not proposed)]
        if any(lead.votes for lead in proposed):
            consensus = unit(np.sum([lead.votes * self._vectors[lead.prompt] for lead in proposed], 0))
            matches += self._nearest(consensus)[:retrieved]
        for match in (*matches, *similar):
            pool.add(match.prompt, match.source)
            self._vectors.setdefault(match.prompt, match.vector)
        shots = (example for brief in self.briefs for example in brief.labelled)
        self._drawn_on = list(dict.fromkeys([*shots, *(one.example for one in (*matches, *similar) if one.example)]))
        return pool

    def finish(
        self, perplexities: Sequence[Sequence[float]] | None, parts_read: Callable[[Evidence], tuple[str, str]]
    ) -> Shortlist:
        """Take the short list's perplexities on each passage."""
        weights = [one.weight for one in self._kept]
        mean = np.average(np.log(perplexities), 0, weights) if perplexities else np.zeros(len(self._prompts))
        # Likelihood adds up over pairs, and a prompt that only echoes one pair's topic stops gaining from it.
        self._table[:, rank.PERPLEXITY] = mean * min(2 * sum(weights) - 1, _MOST_PERPLEXITY_WEIGHT)
        several = len(self._request.case.pairs) > 1
        warnings = [f"Pair {at + 1}: {text}" if several else text for at, text in self._doubts.items() if text]
        warnings += misfit_warnings(self._misfits, len(self._wholes))
        notes = [] if several else reading_notes(self._wholes[0], [parts_read(one.evidence) for one in self.briefs])
        if self._unread:
            notes.append(
                f"The models read {MOST_PAIRS_READ} of {MOST_PAIRS_READ + self._unread:,} pairs, evenly spaced."
            )
        return Shortlist(
            self._prompts,
            self._sources,
            self._table,
            self._own,
            np.exp(mean).tolist() if perplexities else None,
            warnings,
            notes,
            [at for at, first in enumerate(self._first_of) if first in self._misfits],
            all(self._doubts[one.pair] or one.pair in self._misfits for one in self._kept),
            self._drawn_on,
        )
