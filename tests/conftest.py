import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import toy
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import create_engine, make_url
from stand_in_hub import running_hub

from annotation import versions
from annotation.exporting import export_pairs
from annotation.importing import import_rows
from annotation.service import Service
from recover import Engine
from recover.files.reader import Row
from recover.pairs import digest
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


def pytest_addoption(parser):
    parser.addoption("--postgresql", metavar="URL", help="Run on this server. Each test gets schemas of its own.")


@pytest.fixture(autouse=True)
def own_data(tmp_path, monkeypatch, request):
    for name in [name for name in os.environ if name.startswith("PROMPT_RECOVERY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PROMPT_RECOVERY_DATA_DIR", str(tmp_path / "data"))
    server = request.config.getoption("--postgresql")
    if request.node.get_closest_marker("sqlite_only" if server else "postgresql_only"):
        pytest.skip("It is for the other kind of database.")
    if not server:
        yield
        return
    url, opened = make_url(server).set(drivername="postgresql+psycopg"), []

    def schema_for(folder):
        with (admin := create_engine(url)).begin() as connection:
            connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {(name := f'test_{digest(str(folder))}')}")
        admin.dispose()
        return url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(hide_password=False)

    def migrate(self, migrate=Database._migrate):
        # Property tests open more databases than the server has connections.
        opened.append(self)
        for earlier in opened[:-4]:
            earlier.close()
        migrate(self)

    monkeypatch.setattr("storage.database.configured_url", schema_for)
    monkeypatch.setattr(Database, "_migrate", migrate)
    yield
    for database in opened:
        database.close()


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


@pytest.fixture
def add_version(engine):
    """Stores the stage-1 version under another id, as if it had been trained on some pairs and prompts."""

    def add(database, version_id, pair_keys=(), prompts=()):
        shipped, folder = engine.shipped, Path(tempfile.mkdtemp(dir=database.folder), "version")
        shutil.copytree(shipped.folder, folder)
        card, bank = (
            shipped.card.model_copy(update={"id": version_id, "stage": 2}),
            shipped.bank.extended(prompts, engine.encoder),
        )
        replace(shipped, folder=folder, card=card, bank=bank, trained_pairs=frozenset(pair_keys)).save()
        with database.write() as session:
            return versions.store(database, session, engine.profile, folder).id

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
        monkeypatch.setenv("HF_ENDPOINT", server.url)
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
