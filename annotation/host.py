"""What the environment says about where the app runs."""

import os

BACKUP_VARIABLE, ADMIN_VARIABLE = "PROMPT_RECOVERY_BACKUP", "PROMPT_RECOVERY_ADMIN"


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def has_hub_sign_in() -> bool:
    """Gradio's own test for a Space. Elsewhere its button would sign everyone in as the host."""
    return on_space() and os.environ.get("SYSTEM") == "spaces" and bool(os.environ.get("OAUTH_CLIENT_SECRET"))


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def configured_admins() -> set[str]:
    """Hugging Face user names, in lower case."""
    return set(os.environ.get(ADMIN_VARIABLE, "").replace(",", " ").casefold().split())


def backup_address() -> str:
    return os.environ.get(BACKUP_VARIABLE, "").strip()
