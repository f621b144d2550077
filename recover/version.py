"""A model version: one immutable folder of adapters, embedding head, bank, ranker and a card. No pickles."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from recover.errors import InputError
from recover.models.encoder import unit
from recover.pairs import Example
from recover.stages.bank import Bank
from recover.stages.head import Head
from recover.stages.rank import Ranker
from recover.version_card import Card, read_card


@dataclass(frozen=True)
class Version:
    folder: Path
    card: Card
    head: Head
    bank: Bank
    ranker: Ranker
    trained_pairs: frozenset[str]

    @classmethod
    def load(cls, folder: Path) -> "Version":
        card = read_card(folder)
        try:
            arrays = {
                name: array.astype(np.float32) for name, array in load_file(folder / "embeddings.safetensors").items()
            }
            version = cls(
                folder,
                card,
                Head(arrays["head_weight"], arrays["head_bias"], arrays.get("head_direction", 0 * arrays["head_bias"])),
                Bank(_read(folder / "bank.json"), unit(arrays["bank"])),
                Ranker(**_read(folder / "ranker.json")),
                frozenset(_read(folder / "trained_pairs.json")),
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise InputError(f"The model version {card.id} is damaged: {error}") from error
        for model in card.base_models:
            if not (adapter_folder(folder, card.base_models, model) / "adapter_model.safetensors").is_file():
                raise InputError(f"The model version {card.id} lacks its adapter for {model}.")
        return version

    def save(self) -> None:
        """Write everything but the adapters, which training puts in place."""
        self.folder.mkdir(parents=True, exist_ok=True)
        # Only a bank vector's direction counts, so each is scaled to fill int8.
        bank = np.round(127 * self.bank.vectors / np.abs(self.bank.vectors).max(1, keepdims=True)).astype(np.int8)
        weight = np.ascontiguousarray(self.head.weight, np.float16)
        head = {"head_weight": weight, "head_bias": self.head.bias, "head_direction": self.head.direction}
        save_file({"bank": bank} | head, self.folder / "embeddings.safetensors")
        for name, content in {
            "bank": self.bank.prompts,
            "ranker": asdict(self.ranker),
            "trained_pairs": sorted(self.trained_pairs),
            "card": self.card.model_dump(mode="json"),
        }.items():
            (self.folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")

    def adapter(self, model: str) -> Path | None:
        return adapter_folder(self.folder, self.card.base_models, model) if model in self.card.base_models else None

    def has_seen(self, example: Example) -> bool:
        return example.key in self.trained_pairs


def adapter_folder(version: Path, base_models: list[str], model: str) -> Path:
    return version / "adapters" / f"{base_models.index(model) + 1}-{Path(model).name}"


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
