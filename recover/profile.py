"""A profile is data: which models run, and their budgets. docs/profiles.md describes each field."""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from recover.errors import InputError

PACKAGE = Path(__file__).parent
BUILT_IN = {path.stem: path for path in sorted((PACKAGE / "profiles").glob("*.toml"))}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Proposer(Section):
    model: str
    samples: int = Field(default=8, ge=0, le=64)
    shots: int = Field(default=4, ge=0, le=8)
    adapter: bool = True
    until_trained: bool = False


class Training(Section):
    optimizer: Literal["adamw", "lion"] = "adamw"
    learning_rate: float = Field(default=8e-4, gt=0)
    rank: int = Field(default=16, ge=1)
    layer_share: float = Field(default=0.625, gt=0, le=1)
    batch_size: int = Field(default=8, ge=1)
    passes: int = Field(default=2, ge=1)
    replay_share: float = Field(default=0.2, ge=0, lt=1)
    recompute_activations: bool = False
    validation_rows: int = Field(default=150, ge=24)


class Profile(Section):
    name: str = Field(pattern=r"^[\w.-]+$")
    source: str = ""
    """What `load_profile` takes to load it again."""
    automatic: bool = False
    """The app chose it, so it may run without a gated model. One asked for by name may not."""
    proposers: tuple[Proposer, ...] = ()
    scorer: str | None = None
    encoder: str = "sentence-transformers/sentence-t5-base"
    templates: dict[str, str] = {}
    version: Path = PACKAGE / "shipped"
    data: Path = PACKAGE / "data"
    original_tokens: int = Field(default=48, ge=8)
    rewrite_tokens: int = Field(default=112, ge=8)
    scored_tokens: int = Field(default=32, ge=1)
    answer_tokens: int = Field(default=24, ge=1)
    temperature: float = Field(default=0.8, gt=0)
    retrieved: int = Field(default=4, ge=0)
    candidates: int = Field(default=6, ge=1, le=32)
    choose_by: Literal["ranker", "perplexity", "head", "agreement"] = "ranker"
    batch_size: int | None = Field(default=None, ge=1, le=64)
    serving_gb: float = 0
    training_gb: float = 0
    training: Training = Training()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.proposers and not self.retrieved:
            raise ValueError("a profile needs a proposer or `retrieved` above 0")
        if self.choose_by == "perplexity" and not self.scorer:
            raise ValueError('choose_by = "perplexity" needs a scorer')
        if any(template.count("{}") != 1 for template in self.templates.values()):
            raise ValueError("a template needs exactly one {} where the message goes")
        return self

    @property
    def trainable_models(self) -> list[str]:
        return [proposer.model for proposer in self.proposers if proposer.adapter and not proposer.until_trained]


def load_profile(name: "str | Path | Profile") -> Profile:
    """A built-in profile by name, or any TOML file by path."""
    if isinstance(name, Profile):
        return name
    path = BUILT_IN.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"There is no profile {str(name)!r}. Name a TOML file or one of: {', '.join(BUILT_IN)}.")
    source = str(name) if str(name) in BUILT_IN else str(path.resolve())
    try:
        fields = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
        folders = {key: path.resolve().parent / str(fields[key]) for key in ("version", "data") if key in fields}
        return Profile.model_validate(fields | folders | {"source": source})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        causes = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'profile'}: {e['msg']}" for e in error.errors())
        raise InputError(f"{path}: {causes}") from error
