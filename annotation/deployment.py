"""Creates or updates a Hugging Face Space that runs this installed copy of the program."""

import os
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from annotation.host import ADMIN_VARIABLE, BACKUP_VARIABLE
from recover import InputError
from recover.files.hub import dataset_name, using_hub
from storage.shelves import HUB, shelf_at

TOKEN_VARIABLE = "PROMPT_RECOVERY_SPACE_TOKEN"
_ROOT = Path(__file__).parents[1]
_PACKAGES = ("annotation", "recover", "storage", "ui")
_SUFFIXES = {".py", ".toml", ".json", ".jsonl", ".txt", ".md", ".safetensors", ".css", ".js"}
# The releases that ZeroGPU runs.
_TORCH = "torch>=2.8,<2.12"
_APP = 'from ui.cli import main\n\nif __name__ == "__main__":\n    main(["serve"])\n'
_README = """---
title: Prompt Recovery
short_description: Recover the instruction behind a rewrite
sdk: gradio
sdk_version: {gradio}
python_version: "3.12"
app_file: app.py
hf_oauth: true
hf_oauth_expiration_minutes: 10080
license: mit
---

Paste a text and a language model's rewrite of it, and get back the instruction that caused the rewrite.
"""


@dataclass(frozen=True)
class Deployed:
    address: str
    snapshots: str
    admin: str


def space_files() -> dict[str, bytes | Path]:
    needed = [one for one in metadata.requires("prompt-recovery") or [] if "extra ==" not in one]
    # A Space installs Gradio itself, at the README's version.
    requirements = [one for one in needed if not one.startswith(("torch", "gradio"))]
    files: dict[str, bytes | Path] = {
        "README.md": _README.format(gradio=metadata.version("gradio")).encode(),
        "app.py": _APP.encode(),
        "requirements.txt": "".join(f"{one}\n" for one in sorted([*requirements, _TORCH, "spaces"])).encode(),
    }
    for package in _PACKAGES:
        for path in sorted((_ROOT / package).rglob("*")):
            name = path.relative_to(_ROOT).as_posix()
            if path.suffix in _SUFFIXES and "/." not in name:
                files[name] = path
    return files


def deploy(name: str, hardware: str | None, private: bool) -> Deployed:
    """Settings that the owner has changed on the Space stay as they are."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, SpaceHardware, get_token

    if dataset_name(name) != name:
        raise InputError(f"{name!r} is not a Space's name, which looks like OWNER/NAME.")
    if hardware and hardware not in (known := [one.value for one in SpaceHardware]):
        raise InputError(f"There is no hardware {hardware!r}. Choose from: {', '.join(known)}.")
    if not (own_token := get_token()):
        raise InputError(
            "Sign in to Hugging Face first, with `hf auth login` or HF_TOKEN. The token must allow writing."
        )
    space: dict[str, Any] = {"repo_id": name, "repo_type": "space"}
    with using_hub(name) as hub:
        user = hub.whoami()["name"]
        address = hub.create_repo(**space, space_sdk="gradio", private=private, exist_ok=True)
        present = set(hub.list_repo_files(**space))
        if "app.py" in present and "recover/engine.py" not in present:
            raise InputError(f"The Space {name} holds another app. Choose another name.")
        settings = {key: one.value for key, one in hub.get_space_variables(name).items()}
        is_new = BACKUP_VARIABLE not in settings
        if is_new:
            (shelf := shelf_at(f"{HUB}{name}-data")).create()
            shelf.names()  # Refuses a public one.
        if is_new or os.environ.get(TOKEN_VARIABLE):
            hub.add_space_secret(name, "HF_TOKEN", os.environ.get(TOKEN_VARIABLE) or own_token)
        for key, value in {ADMIN_VARIABLE: user, BACKUP_VARIABLE: f"{HUB}{name}-data"}.items():
            if key not in settings:
                hub.add_space_variable(name, key, settings.setdefault(key, value))

        files = space_files()
        if "recover/engine.py" in present:
            files["README.md"] = _with_gradio_version(hub, space)
        stale = sorted(one for one in present - files.keys() if one.partition("/")[0] in _PACKAGES)
        operations = [*(CommitOperationAdd(*one) for one in files.items()), *map(CommitOperationDelete, stale)]
        hub.create_commit(
            **space, operations=operations, commit_message=f"Release {metadata.version('prompt-recovery')}"
        )
        if hardware:
            hub.request_space_hardware(name, hardware)
    return Deployed(str(address), settings[BACKUP_VARIABLE], settings[ADMIN_VARIABLE])


def _with_gradio_version(hub: Any, space: dict[str, Any]) -> bytes:
    """The Space's README as its owner has left it, but for the version of Gradio."""
    text = Path(hub.hf_hub_download(**space, filename="README.md")).read_text(encoding="utf-8")
    return re.sub(r"(?m)^sdk_version:.*", f"sdk_version: {metadata.version('gradio')}", text).encode()
