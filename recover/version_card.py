"""A model version's card: what it was made from and how it scored. Readable without loading a model."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from recover.errors import InputError
from recover.profile import Profile

FORMAT = 1


class Card(BaseModel):
    format: int = FORMAT
    id: str = Field(pattern=r"^\w[\w.-]{0,99}$")
    created: datetime
    stage: int
    profile: str
    parent: str | None = None
    encoder: str
    base_models: list[str]
    """The models that have an adapter."""
    data: dict[str, int] = {}
    settings: dict[str, Any] = {}
    scores: dict[str, float] = {}
    notes: list[str] = []

    def check_encoder(self, profile: Profile) -> None:
        if self.encoder != profile.encoder:
            raise InputError(
                f"The version {self.id} was made for the encoder {self.encoder}, "
                f"but the profile {profile.name} uses {profile.encoder}."
            )

    def check_base_models(self, profile: Profile) -> None:
        self.check_encoder(profile)
        running = [proposer.model for proposer in profile.proposers]
        if foreign := [model for model in self.base_models if model not in running]:
            raise InputError(
                f"The version {self.id} was made for {' and '.join(foreign)}, "
                f"but the profile {profile.name} runs {' and '.join(running) or 'no language model'}."
            )


def read_card(folder: Path) -> Card:
    try:
        card = Card.model_validate_json((folder / "card.json").read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{folder} is not a model version: it has no readable card.json.") from error
    if card.format > FORMAT:
        raise InputError(f"The version {card.id} was made by a newer release. Upgrade to open it.")
    return card
