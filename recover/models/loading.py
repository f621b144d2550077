"""Turns a failed download into a message that says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import GatedRepoError

from recover.errors import ModelAccessError, RecoveryError


@contextmanager
def loading(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise ModelAccessError(
                f"{model} is gated. Accept its licence at https://huggingface.co/{model}, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        raise RecoveryError(f"Could not load {model}: {error}") from error
