"""One recovery, from a pair to ranked candidates.

    clean → predict the prompt's embedding → retrieve from the bank   (the first answer)
          ↘ each language model proposes
    all candidates → short list of real alternatives → perplexity → rank

The engine keeps models resident and nothing else: the version and the labelled examples come with each call.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from recover.errors import GpuMemoryError
from recover.models.encoder import Encoder, unit
from recover.models.hardware import best_device, working_dtype
from recover.pairs import Example, check_pair, check_prompt, pair_key
from recover.profile import Profile, load_profile
from recover.result import SAVED, Candidate, Recovery
from recover.selection import default_profile
from recover.stages import rank
from recover.stages.bank import MOST_CORRECTIONS, Correction, Examples, Match, retrieve
from recover.stages.candidates import Pool, shortlist
from recover.stages.clean import Evidence, clean
from recover.stages.head import embed_pairs
from recover.stages.notes import reading_notes
from recover.team import Team
from recover.version import Version


@dataclass(frozen=True)
class Shortlist:
    """A pair's candidates with their signals, before the ranking."""

    prompts: list[str]
    sources: list[list[str]]
    signals: np.ndarray
    perplexities: list[float] | None
    notes: list[str]
    drawn_on: list[Example]


class Engine:
    def __init__(self, profile: Profile, device: str | None = None) -> None:
        """Use `Engine.load`, which also opens a version."""
        self.profile = profile
        self.device = device or best_device()
        with _surviving_full_gpu():
            self.encoder = Encoder(profile.encoder, self.device, working_dtype(self.device))
        self.team = Team(profile, self.device)
        self._models_in_use = threading.Lock()

    @classmethod
    def load(cls, profile: str | Path | Profile | None = None, version: str | Path | None = None) -> "Engine":
        """Load a profile's models with its shipped version, or with the version in a folder.

        Without a profile, it runs the best one that fits the hardware, on those of its models that are open.
        """
        engine = cls(load_profile(profile) if profile else default_profile())
        engine.version = engine.open_version(Path(version)) if version else engine.shipped
        engine.prepare(engine.version)
        return engine

    @cached_property
    def shipped(self) -> Version:
        """The profile's stage-1 version. Its head, bank and ranker serve any language models."""
        version = Version.load(self.profile.version)
        version.card.check_encoder(self.profile)
        return version

    @cached_property
    def version(self) -> Version:
        """The version that answers when a call names none."""
        return self.shipped

    @cached_property
    def metric(self) -> Encoder:
        """The encoder in fp32, which defines SCS."""
        if working_dtype(self.device) == torch.float32:
            return self.encoder
        return Encoder(self.profile.encoder, self.device, torch.float32)

    def open_version(self, folder: Path) -> Version:
        version = Version.load(folder)
        version.card.check_base_models(self.profile)
        return version

    def prepare(self, version: Version) -> None:
        """Make the models that a version needs resident now, and not during its first request."""
        with self._models_in_use, _surviving_full_gpu():
            self.team.load(version)

    def examples(self, rows: Sequence[Example]) -> Examples:
        """Prepare labelled pairs once, to pass to any number of calls."""
        latest = rows[::-1][:MOST_CORRECTIONS]
        pairs = self.embed_pairs([(row.original_text, row.rewritten_text) for row in latest])
        examples = Examples.of(rows, self.encoder.embed)
        prompts = examples.bank.vectors_of([row.rewrite_prompt for row in latest])
        return replace(examples, corrections=list(map(Correction, latest, pairs, prompts)))

    def embed_pairs(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """What the head reads."""
        with _surviving_full_gpu():
            return embed_pairs(self.encoder, [clean(*pair) for pair in pairs])

    def first_answer(
        self, original: str, rewritten: str, *, version: Version | None = None, examples: Examples | None = None
    ) -> str:
        """The known prompt nearest to the predicted embedding. It waits for no language model."""
        check_pair(original, rewritten)
        version = version or self.version
        predicted = version.head.predict(self.embed_pairs([(original, rewritten)]))[0]
        return retrieve(predicted, 1, version.bank, examples)[0].prompt

    def recover(
        self,
        original: str,
        rewritten: str,
        reference: str | None = None,
        *,
        version: Version | None = None,
        examples: Examples | None = None,
        saved: str | None = None,
    ) -> Recovery:
        """Ranked candidates. With the true prompt as `reference`, each gets its SCS. A `saved` prompt leads."""
        check_pair(original, rewritten)
        if reference:
            check_prompt(reference)
        version = version or self.version
        found = self.shortlist(original, rewritten, version, examples, saved)
        expected = version.ranker.expected_scs(found.signals)
        order = sorted(self.order(found.signals, version.ranker), key=lambda row: found.prompts[row] != saved)
        with _surviving_full_gpu():
            true_scs = self.metric.scs(found.prompts, [reference] * len(order)) if reference else None
        candidates = [
            Candidate(
                found.prompts[row],
                round(found.perplexities[row], 2) if found.perplexities else None,
                round(float(expected[row]), 4),
                found.sources[row],
                None if true_scs is None else round(float(true_scs[row]), 4),
            )
            for row in order
        ]
        return Recovery(candidates, version.card.id, found.notes, pair_key(original, rewritten), found.drawn_on)

    def shortlist(
        self,
        original: str,
        rewritten: str,
        version: Version,
        examples: Examples | None = None,
        saved: str | None = None,
    ) -> Shortlist:
        evidence = clean(original, rewritten)
        with self._models_in_use, _surviving_full_gpu():
            (pair,) = embed_pairs(self.encoder, [evidence])
            predicted = version.head.predict(pair)
            similar = examples.most_similar(pair, version.head, version.bank.centre) if examples else None
            pool, vectors, drawn_on = self._gather(evidence, predicted, version, examples, similar, saved)
            leads = pool.leads
            votes = np.array([lead.votes for lead in leads], float)
            table = rank.signals(
                evidence, [lead.prompt for lead in leads], vectors, votes, predicted, version.bank.centre
            )
            best, *others = self.order(table, version.ranker)
            # The models may know nothing like a similar pair's correction, so it gets a place whatever they think.
            others.sort(key=lambda row: not similar or leads[row].prompt != similar.prompt)
            order = sorted([best, *others], key=lambda row: leads[row].prompt != saved)
            kept = shortlist(leads, vectors, order, self.profile.candidates)
            prompts, table = [leads[row].prompt for row in kept], table[list(kept)]
            perplexities = self.team.perplexities(evidence, prompts)
            notes = reading_notes(evidence, self.team.parts_read(evidence, version))
        if perplexities:
            table[:, rank.PERPLEXITY] = np.log(perplexities)
        return Shortlist(prompts, list(kept.values()), table, perplexities, notes, drawn_on)

    def order(self, table: np.ndarray, ranker: rank.Ranker) -> list[int]:
        """Rows of a table of signals, best first."""
        merit = {
            "ranker": ranker.order(table),
            "agreement": table[:, rank.AGREEMENT],
            "head": table[:, rank.HEAD],
            "perplexity": -table[:, rank.PERPLEXITY],
        }[self.profile.choose_by]
        return np.argsort(-merit, kind="stable").tolist()

    def _gather(
        self,
        evidence: Evidence,
        predicted: np.ndarray,
        version: Version,
        examples: Examples | None,
        similar: Match | None,
        saved: str | None,
    ) -> tuple[Pool, np.ndarray, list[Example]]:
        """Every source's prompts, their embeddings, and the labelled examples that took part."""
        pool = Pool()
        if saved:
            pool.add(saved, SAVED)
        nearest = retrieve(predicted, max(self.profile.retrieved, 1), version.bank, examples)
        labelled = [match.example for match in nearest if match.example]
        alike = similar.example if similar else None
        for prompt, source, votes in self.team.propose(evidence, version, alike, labelled, predicted):
            pool.add(prompt, source, votes)
        proposed = pool.leads
        vectors = dict(
            zip((lead.prompt for lead in proposed), self.encoder.embed([lead.prompt for lead in proposed]), strict=True)
        )

        # With no usable proposal the bank answers, also in a profile that otherwise does without it.
        matches = nearest[: self.profile.retrieved or int(not proposed)]
        if any(lead.votes for lead in proposed):
            consensus = unit(np.sum([lead.votes * vectors[lead.prompt] for lead in proposed], 0))
            matches += retrieve(consensus, self.profile.retrieved, version.bank, examples)
        matches += [similar] if similar else []
        for match in matches:
            pool.add(match.prompt, match.source)
            vectors.setdefault(match.prompt, match.vector)
        drawn_on = list(dict.fromkeys(match.example for match in (*nearest, *matches) if match.example))
        return pool, np.array([vectors[lead.prompt] for lead in pool.leads]), drawn_on


@contextmanager
def _surviving_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        torch.cuda.empty_cache()
        raise GpuMemoryError("The GPU ran out of memory. Try again, or use a smaller profile.") from error
