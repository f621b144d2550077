import json
import os
import shutil

import pytest
import torch
import toy
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright
from stand_in_hub import running_hub

from annotation.exporting import export_pairs
from annotation.importing import import_rows
from annotation.service import Service
from recover import Engine
from recover.files.reader import Row
from recover.profile import load_profile
from recover.training.stage1 import build_stage1
from storage.database import Database
from ui.cli import main

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
expect.set_options(timeout=60_000)

# Tiny models gain nothing from threads, and child processes must compute exactly as this one does.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PROMPT_RECOVERY_PROFILE", raising=False)
    monkeypatch.setenv("PROMPT_RECOVERY_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for architecture in toy.ARCHITECTURES:
        toy.save_language_model(root / architecture, architecture)
    toy.save_encoder(root / "encoder")
    toy.write_rows(root / "data" / "triples" / "toy.jsonl", toy.stage1_rows())
    return root


@pytest.fixture(scope="session")
def profile(models):
    """A tiny profile with its stage 1 trained."""
    tiny = load_profile(toy.write_profile(models / "tiny.toml", models))
    build_stage1(Engine(tiny), tiny.version, 600, False, lambda progress: None)
    return tiny


@pytest.fixture(scope="session")
def engine(profile):
    return Engine.load(profile)


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "data")


@pytest.fixture
def service(database, profile):
    return Service(database, profile)


@pytest.fixture
def add_labels(database):
    def add(examples):
        rows = [Row(n, e.original_text, e.rewritten_text, e.rewrite_prompt) for n, e in enumerate(examples, 1)]
        return import_rows(database, rows, "tester")

    return add


@pytest.fixture(scope="session")
def exported():
    def lines(database, scope=None):
        export_pairs(database, database.folder / "out.jsonl", scope)
        return [json.loads(line) for line in (database.folder / "out.jsonl").read_bytes().splitlines()]

    return lines


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with running_hub() as server:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield server


@pytest.fixture
def new_page():
    """Each page is another person's browser."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield lambda: browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        browser.close()


@pytest.fixture
def run(capsys):
    """Runs the command and returns (exit status, standard output, standard error)."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
