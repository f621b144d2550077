"""A profile's language models: which of them run for a version, and what each proposes. Not thread-safe."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from recover.errors import ModelAccessError, RecoveryError
from recover.models.hardware import free_gpu_bytes
from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.profile import Profile, Proposer
from recover.result import EVIDENT
from recover.stage1_data import triples_by_prompt
from recover.stages.clean import Evidence
from recover.stages.drafts import Drafts
from recover.stages.evident import evident_edit
from recover.stages.head import ORIGINAL_CHARACTERS, REWRITE_CHARACTERS
from recover.stages.perplexity import LOGITS_AT_ONCE_ON_A_GPU, Task, perplexities
from recover.stages.propose import propose
from recover.stages.question import question
from recover.stages.wording import as_instruction
from recover.version import Version

log = logging.getLogger(__name__)

MOST_AT_ONCE = 16
# The bank's last prompts, among which are the user's own.
_DRAFTED_FROM = 4000
_DRAFTS_KEPT = 6
_EVIDENT_SHARE = 0.8
# In bf16, and then three times in fp32 on the way to a loss.
_BYTES_PER_LOGIT = 14
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Brief:
    """What the proposers are told about one passage."""

    evidence: Evidence
    predicted: np.ndarray
    similar: Example | None
    """A corrected pair like this one."""
    labelled: Sequence[Example]
    """The examples nearest to the predicted prompt."""


class Proposal(NamedTuple):
    prompt: str
    source: str
    votes: float


def _with_evident_edit(proposals: list[Proposal], evidence: Evidence) -> list[Proposal]:
    """It takes its votes from the models, so that the passage counts no more than any other in a group."""
    if not (edit := evident_edit(evidence.original, evidence.body)):
        return proposals
    rest = [one._replace(votes=one.votes * (1 - _EVIDENT_SHARE)) for one in proposals]
    return [*rest, Proposal(edit, EVIDENT, _EVIDENT_SHARE * max(1, sum(one.votes for one in proposals)))]


class Team:
    def __init__(self, profile: Profile, device: str) -> None:
        self.profile = profile
        self.gated: dict[str, str] = {}
        """The models left out, each with how to get access."""
        self._device = device
        self._models: dict[str, LanguageModel] = {}
        self._drafts = lru_cache(_DRAFTS_KEPT)(
            lambda model, prompts: Drafts(model.encode_answer(one, profile.answer_tokens) for one in prompts)
        )

    def model(self, name: str) -> LanguageModel:
        if name not in self._models:
            log.info("Loading %s", name)
            self._models[name] = LanguageModel(name, self._device, self.profile.templates.get(name))
        return self._models[name]

    def load(self, version: Version) -> None:
        self.load_base_models(version)
        for name in self.running(version):
            self.model(name).use_adapter(self._adapter(name, version))

    def load_base_models(self, version: Version) -> None:
        for name in self.running(version):
            if self._is_open(name):
                self._drafts_for(self.model(name), version)

    def trainable(self) -> list[str]:
        """The models that get adapters, loaded."""
        return [name for name in self.profile.trainable_models if self._is_open(name)]

    def _is_open(self, name: str) -> bool:
        try:
            if name not in self.gated:
                self.model(name)
        except ModelAccessError as error:
            if not self.profile.automatic:
                raise
            self.gated[name] = f"{error} Running without it."
            log.warning(self.gated[name])
        return name not in self.gated

    def proposers(self, version: Version) -> list[Proposer]:
        trained = any(version.adapter(model) for model in self.profile.trainable_models)
        wanted = (proposer for proposer in self.profile.proposers if not (proposer.until_trained and trained))
        return [proposer for proposer in wanted if proposer.model not in self.gated]

    @property
    def scorer(self) -> str | None:
        return None if self.profile.scorer in self.gated else self.profile.scorer

    def running(self, version: Version) -> list[str]:
        names = [*(proposer.model for proposer in self.proposers(version)), self.scorer]
        return list(dict.fromkeys(name for name in names if name))

    def _adapter(self, name: str, version: Version) -> Path | None:
        wanted = any(proposer.model == name and proposer.adapter for proposer in self.profile.proposers)
        return version.adapter(name) if wanted else None

    def at_once(self, version: Version) -> int:
        """How many passages one pass of a model takes. On a GPU, as many as half of the free memory holds."""
        if self.profile.batch_size or self._device == "cpu":
            return self.profile.batch_size or 1
        shown = self.profile.original_tokens + self.profile.rewrite_tokens
        asked = (
            shown * (one.shots + 1) + self.profile.answer_tokens * 2 * (one.samples + 1)
            for one in self.proposers(version)
        )
        tokens = max(
            [*asked, shown + self.profile.candidates * (self.profile.answer_tokens + self.profile.scored_tokens)]
        )
        cache = max((self.model(name).bytes_per_token for name in self.running(version)), default=0)
        each = tokens * cache + _BYTES_PER_LOGIT * LOGITS_AT_ONCE_ON_A_GPU
        return max(1, min(MOST_AT_ONCE, free_gpu_bytes() // 2 // each))

    def _batches(self, items: Sequence[_Item], version: Version) -> Iterator[Sequence[_Item]]:
        size = self.at_once(version)
        return (items[first : first + size] for first in range(0, len(items), size))

    def propose(self, briefs: Sequence[Brief], version: Version) -> list[list[Proposal]]:
        """For each brief, what every proposer answers, and the edit that it plainly shows."""
        proposals: list[list[Proposal]] = [[] for _ in briefs]
        for proposer in self.proposers(version):
            model, adapter = self.model(proposer.model), self._adapter(proposer.model, version)
            model.use_adapter(adapter)
            contexts = [
                question(model, self.profile, one.evidence, self._shots(proposer, one, version), tuned=bool(adapter))
                for one in briefs
            ]
            drafts = self._drafts_for(model, version)
            settings = (proposer.samples, self.profile.answer_tokens, self.profile.temperature, drafts)
            found = (own for batch in self._batches(contexts, version) for own in propose(model, batch, *settings))
            for own, continuations in zip(proposals, found, strict=True):
                for one in continuations:
                    if prompt := as_instruction(model.decode(list(one.tokens)), one.finished):
                        own.append(Proposal(prompt, Path(proposer.model).name, one.samples + one.greedy))
        if self.profile.choose_by != "ranker":
            return proposals
        return [_with_evident_edit(own, brief.evidence) for own, brief in zip(proposals, briefs, strict=True)]

    def _drafts_for(self, model: LanguageModel, version: Version) -> Drafts:
        return self._drafts(model, tuple(version.bank.prompts[-_DRAFTED_FROM:]))

    def _shots(self, proposer: Proposer, brief: Brief, version: Version) -> list[Example]:
        if self._adapter(proposer.model, version):
            # A tuned model knows the task. Only a close correction that it was not trained on tells it more.
            return [brief.similar][: proposer.shots] if brief.similar and not version.has_seen(brief.similar) else []
        triples = self._nearest_triples(version, brief.predicted, proposer.shots)
        return list(dict.fromkeys(filter(None, [brief.similar, *brief.labelled, *triples])))[: proposer.shots]

    def _nearest_triples(self, version: Version, predicted: np.ndarray, count: int) -> list[Example]:
        triples, bank = triples_by_prompt(self.profile.data), version.bank
        prompts = (bank.prompts[row] for row in bank.nearest(predicted, len(bank.prompts)))
        return list(islice((triples[prompt] for prompt in prompts if prompt in triples), count))

    def perplexities(self, tasks: Sequence[Task], version: Version) -> list[list[float]] | None:
        if not self.scorer:
            return None
        model = self.model(self.scorer)
        values = [own for batch in self._batches(tasks, version) for own in perplexities(model, self.profile, batch)]
        if not all(np.isfinite(own).all() for own in values):
            raise RecoveryError(f"{self.scorer} gave a perplexity that is not a number.")
        return values

    def base_model(self, version: Version, writing: bool) -> LanguageModel:
        """With its adapter off: the first proposer for writing, and the scorer for reading."""
        names = self.running(version) if writing else [*filter(None, [self.scorer]), *self.running(version)]
        if not names:
            raise RecoveryError(f"This needs a language model, and the profile {self.profile.name} runs none.")
        (model := self.model(names[0])).use_adapter(None)
        return model

    def parts_read(self, evidence: Evidence, version: Version) -> tuple[str, str]:
        """How much of the original and of the rewrite the proposers see, or else the head."""
        if not (proposers := self.proposers(version)):
            return evidence.original[:ORIGINAL_CHARACTERS], evidence.rewrite[:REWRITE_CHARACTERS]
        opening = self.model(proposers[0].model).opening
        return opening(evidence.original, self.profile.original_tokens), opening(
            evidence.rewrite, self.profile.rewrite_tokens
        )
