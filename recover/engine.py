"""From pairs to ranked candidates, and the checks on a candidate. `inquiry` has the steps of one recovery.

The engine keeps models resident and nothing else: the version and the labelled examples come with each call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from recover.case import Case, Pair, check_pile, checked_pairs
from recover.errors import GpuMemoryError
from recover.inquiry import Inquiry, Request, Shortlist
from recover.interruption import awaited_at_exit
from recover.models.encoder import Encoder
from recover.models.hardware import best_device, release_threads, return_free_memory, working_dtype
from recover.pairs import Example, check_replayable
from recover.profile import Profile, load_profile
from recover.result import Candidate, Cluster, Explanation, Recovery, Replay
from recover.selection import default_profile
from recover.stages import clusters, proof, rank
from recover.stages.bank import MOST_CORRECTIONS, Correction, Examples
from recover.stages.clean import Evidence, clean
from recover.stages.doubts import BLIND_SCS
from recover.stages.facts import identifier
from recover.stages.head import embed_pairs
from recover.stages.passages import passages
from recover.team import Proposal, Team
from recover.together import Together
from recover.version import Version

_PASSES_BETWEEN_CLEANUPS = 20
_Item = TypeVar("_Item")


class Engine:
    def __init__(self, profile: Profile, device: str | None = None) -> None:
        """Use `Engine.load`, which also opens a version."""
        self.profile = profile
        self.device = device or best_device()
        with _computing():
            self.encoder = Encoder(profile.encoder, self.device, working_dtype(self.device))
        self.team = Team(profile, self.device)
        self._turns: Together[Inquiry, Shortlist] = Together()
        self._passes = count(1)
        identifier()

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
        with self._turns.alone(), _computing():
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
        with _computing():
            return embed_pairs(self.encoder, [clean(*pair) for pair in pairs])

    def first_answer(self, request: Request, version: Version | None = None) -> str:
        """The known prompt nearest to the predicted embedding. It waits for no language model."""
        with _computing():
            return Inquiry(request, self.profile, version or self.version, self.encoder).first_answer

    def recover(
        self,
        original: str,
        rewritten: str,
        reference: str | None = None,
        *,
        typed: Sequence[str] = (),
        version: Version | None = None,
        examples: Examples | None = None,
        saved: str | None = None,
    ) -> Recovery:
        """Ranked candidates, and `typed` prompts among them. The original may be empty.

        With the true prompt as `reference`, each gets its SCS. A `saved` prompt leads.
        """
        return self.answer([Request(Case.of([(original, rewritten)], reference, typed), examples, saved)], version)[0]

    def recover_group(
        self, pairs: Sequence[Pair], reference: str | None = None, *, typed: Sequence[str] = ()
    ) -> Recovery:
        """The one prompt behind several pairs."""
        return self.answer([Request(Case.of(pairs, reference, typed))])[0]

    def clusters(
        self, pairs: Sequence[Pair], version: Version | None = None, on_pair: Callable[[int], None] = lambda done: None
    ) -> list[list[int]]:
        """The places of the pairs that seem to share a prompt."""
        check_pile(len(pairs := checked_pairs(pairs)))
        version = version or self.version
        vectors: list[np.ndarray] = []
        kinds: list[np.ndarray] = []
        while some := pairs[len(kinds) :][: self.team.at_once(version)]:
            with _computing():
                inquiries = [Inquiry(Request(Case((pair,))), self.profile, version, self.encoder) for pair in some]
                with self._turns.alone():
                    proposals = self._propose(version, inquiries)
                kinds += [one.kinds(own)[0] for one, own in zip(inquiries, proposals, strict=True)]
            vectors += [one.pair_vector for one in inquiries]
            on_pair(len(kinds))
        return clusters.cluster(np.array(vectors), version, np.array(kinds))

    def find_prompts(
        self, pairs: Sequence[Pair], *, version: Version | None = None, examples: Examples | None = None
    ) -> list[Cluster]:
        """Sort pairs by the prompt behind them, and recover each prompt. The largest cluster comes first."""
        return [
            Cluster(members, self.answer([Request(Case.of([pairs[at] for at in members]), examples)], version)[0])
            for members in self.clusters(pairs, version)
        ]

    def replay(self, original: str, rewritten: str, prompt: str) -> Replay:
        """Run a prompt on the original, and compare the outcome with the real rewrite."""
        check_replayable(original, rewritten)
        evidence = _main_passage(original, rewritten, prompt)
        with self._turns.alone(), _computing():
            return proof.replay(self.team.base_model(self.version, writing=True), self.encoder, evidence, prompt)

    def explain(self, original: str, rewritten: str, prompt: str) -> Explanation:
        """How much likelier a prompt makes each word of the rewrite."""
        evidence = _main_passage(original, rewritten, prompt)
        with self._turns.alone(), _computing():
            return proof.explain(self.team.base_model(self.version, writing=False), self.profile, evidence, prompt)

    def answer(self, requests: Sequence[Request], version: Version | None = None) -> list[Recovery]:
        version = version or self.version
        with _computing():
            found = self.shortlists(requests, version)
            return [self._ranked(*own, version) for own in zip(requests, found, strict=True)]

    def shortlists(self, requests: Sequence[Request], version: Version) -> Sequence[Shortlist]:
        inquiries = [Inquiry(request, self.profile, version, self.encoder) for request in requests]
        return self._turns.run(version, inquiries, partial(self._consult, version), partial(self.team.at_once, version))

    def _propose(self, version: Version, inquiries: Sequence[Inquiry]) -> list[list[list[Proposal]]]:
        if next(self._passes) % _PASSES_BETWEEN_CLEANUPS == 0:
            return_free_memory()
        return _across([one.briefs for one in inquiries], lambda everything: self.team.propose(everything, version))

    def _consult(self, version: Version, inquiries: Sequence[Inquiry]) -> list[Shortlist]:
        """Each step of the language models takes the passages of all inquiries together."""
        proposals = self._propose(version, inquiries)
        tasks = [one.narrow(own) for one, own in zip(inquiries, proposals, strict=True)]
        scores = _across(tasks, lambda everything: self.team.perplexities(everything, version) or [])
        read = partial(self.team.parts_read, version=version)
        return [one.finish(own, read) for one, own in zip(inquiries, scores, strict=True)]

    def _ranked(self, request: Request, found: Shortlist, version: Version) -> Recovery:
        expected = version.ranker.expected_scs(found.signals, found.own)
        if found.doubtful:
            expected *= BLIND_SCS / max(expected.max(), BLIND_SCS)
        order = rank.best_first(found.signals, version.ranker, self.profile.choose_by)
        reference = request.case.reference
        true_scs = self.metric.scs(found.prompts, [reference] * len(order)) if reference else None
        candidates = [
            Candidate(
                found.prompts[row],
                round(found.perplexities[row], 2) if found.perplexities else None,
                round(float(expected[row]), 4),
                found.sources[row],
                None if true_scs is None else round(float(true_scs[row]), 4),
            )
            for row in sorted(order, key=lambda row: found.prompts[row] != request.saved)
        ]
        notes, key = found.warnings + found.notes, request.case.key
        return Recovery(candidates, version.card.id, notes, key, found.drawn_on, found.warnings, found.misfits)


def _across(groups: Sequence[Sequence[_Item]], work: Callable[[list[_Item]], Sequence[Any]]) -> list[list[Any]]:
    """One call of `work` for the items of all groups, with its results by group."""
    results = iter(work([item for group in groups for item in group]))
    return [list(islice(results, len(group))) for group in groups]


def _main_passage(original: str, rewritten: str, prompt: str) -> Evidence:
    (pair,) = Case.of([(original, rewritten)], typed=[prompt]).pairs
    # A passage that was only added has no original to run a prompt on.
    return max(passages(clean(*pair)), key=lambda one: (bool(one.evidence.original), one.weight)).evidence


@contextmanager
def _computing() -> Iterator[None]:
    """Around all work of the models: a full GPU becomes a clear error, and no idle threads stay behind."""
    try:
        with awaited_at_exit():
            yield
    except torch.OutOfMemoryError as error:
        torch.cuda.empty_cache()
        raise GpuMemoryError("The GPU ran out of memory. Try again, or use a smaller profile.") from error
    finally:
        release_threads()
