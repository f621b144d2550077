"""A profile's language models: which of them run for a version, and what each proposes. Not thread-safe."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from recover.errors import ModelAccessError, RecoveryError
from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.profile import Profile, Proposer
from recover.stage1_data import triples_by_prompt
from recover.stages.clean import Evidence
from recover.stages.head import ORIGINAL_CHARACTERS, REWRITE_CHARACTERS
from recover.stages.perplexity import perplexities
from recover.stages.propose import propose
from recover.stages.question import question
from recover.stages.wording import as_instruction
from recover.version import Version

log = logging.getLogger(__name__)


class Team:
    def __init__(self, profile: Profile, device: str) -> None:
        self.profile = profile
        self.gated: dict[str, str] = {}
        """The models left out, each with how to get access."""
        self._device = device
        self._models: dict[str, LanguageModel] = {}

    def model(self, name: str) -> LanguageModel:
        if name not in self._models:
            log.info("Loading %s", name)
            self._models[name] = LanguageModel(name, self._device, self.profile.templates.get(name))
        return self._models[name]

    def load(self, version: Version) -> None:
        for name in self.running(version):
            if self._is_open(name):
                self.model(name).use_adapter(self._adapter(name, version))

    def load_base_models(self, version: Version) -> None:
        for name in self.running(version):
            self._is_open(name)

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

    def propose(
        self,
        evidence: Evidence,
        version: Version,
        similar: Example | None,
        labelled: Sequence[Example],
        predicted: np.ndarray,
    ) -> list[tuple[str, str, int]]:
        """(prompt, source, votes) from every proposer.

        `similar` is a corrected pair like this one, and `labelled` are the examples nearest to the predicted prompt.
        """
        proposals = []
        for proposer in self.proposers(version):
            model, adapter = self.model(proposer.model), self._adapter(proposer.model, version)
            if adapter:
                # A tuned model knows the task. Only a close correction that it was not trained on tells it more.
                shots = [similar] if similar and not version.has_seen(similar) else []
            else:
                triples = self._nearest_triples(version, predicted, proposer.shots)
                shots = list(dict.fromkeys(filter(None, [similar, *labelled, *triples])))
            context = question(model, self.profile, evidence, shots[: proposer.shots], tuned=bool(adapter))
            model.use_adapter(adapter)
            for one in propose(model, context, proposer.samples, self.profile.answer_tokens, self.profile.temperature):
                if prompt := as_instruction(model.decode(list(one.tokens)), one.finished):
                    proposals.append((prompt, Path(proposer.model).name, one.samples + one.greedy))
        return proposals

    def _nearest_triples(self, version: Version, predicted: np.ndarray, count: int) -> list[Example]:
        triples, bank = triples_by_prompt(self.profile.data), version.bank
        prompts = (bank.prompts[row] for row in bank.nearest(predicted, len(bank.prompts)))
        return list(islice((triples[prompt] for prompt in prompts if prompt in triples), count))

    def perplexities(self, evidence: Evidence, prompts: Sequence[str]) -> list[float] | None:
        if not self.scorer:
            return None
        values = perplexities(self.model(self.scorer), self.profile, evidence, prompts)
        if not np.isfinite(values).all():
            raise RecoveryError(f"{self.scorer} gave a perplexity that is not a number.")
        return values

    def parts_read(self, evidence: Evidence, version: Version) -> tuple[str, str]:
        """How much of the original and of the rewrite the proposers see, or else the head."""
        if not (proposers := self.proposers(version)):
            return evidence.original[:ORIGINAL_CHARACTERS], evidence.rewrite[:REWRITE_CHARACTERS]
        opening = self.model(proposers[0].model).opening
        return opening(evidence.original, self.profile.original_tokens), opening(
            evidence.rewrite, self.profile.rewrite_tokens
        )
