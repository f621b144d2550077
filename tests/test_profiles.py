"""The built-in profiles, on tiny models of their true architectures; and how one is chosen."""

import weakref

import httpx
import pytest
import torch
import toy
from huggingface_hub.errors import GatedRepoError
from transformers import AutoTokenizer

from annotation import jobs, versions
from annotation import service as service_module
from annotation.service import Service
from recover import Engine, InputError, RecoveryError, selection
from recover.case import Case
from recover.errors import ModelAccessError
from recover.profile import BUILT_IN, load_profile
from ui.pages.recover_view import running_models

STAND_INS = {
    "google/gemma-2b-it": "gemma",
    "google/gemma-2b": "gemma",
    "google/gemma-7b": "gemma-7b",
    "microsoft/phi-2": "phi",
    "mistralai/Mistral-7B-Instruct-v0.2": "mistral",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "llama",
}
PAIR = ("river bridge market", "river gloomy ballad")


@pytest.fixture
def tiny_built_ins(models, profile, tmp_path, monkeypatch):
    for name, path in BUILT_IN.items():
        text = path.read_text().replace("<|im_start|>", "<bos><start_of_turn>").replace("<|im_end|>", "<end_of_turn>")
        text = text.replace("<bos><start_of_turn>assistant", "<start_of_turn>model")
        for real, tiny in STAND_INS.items():
            text = text.replace(f'"{real}"', f'"{models / tiny}"')
        head = f"encoder = '{profile.encoder}'\nversion = '{profile.version}'\ndata = '{profile.data}'\n"
        (tmp_path / path.name).write_text(head + text)
        monkeypatch.setitem(BUILT_IN, name, tmp_path / path.name)


@pytest.fixture
def gpu(monkeypatch):
    def set_size(gigabytes):
        for module in (selection, service_module):
            monkeypatch.setattr(module, "gpu_gb", lambda: gigabytes)

    return set_size


@pytest.fixture
def gated_gemma(monkeypatch):
    load = AutoTokenizer.from_pretrained

    def refuse(name, *arguments, **options):
        if str(name).endswith("gemma"):
            response = httpx.Response(401, request=httpx.Request("GET", "http://localhost"))
            raise OSError("You are trying to access a gated repo.") from GatedRepoError("401", response=response)
        return load(name, *arguments, **options)

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", refuse)


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_profile_answers_through_the_one_pipeline(tiny_built_ins, name):
    engine = Engine.load(name)
    used = set()
    for model in engine.team.running(engine.version):
        engine.team.model(model).network.register_forward_hook(lambda *_, model=model: used.add(model))

    result = engine.recover(*PAIR)

    assert result.rewrite_prompt
    assert used == {proposer.model for proposer in engine.profile.proposers}
    assert (result.perplexity is not None) == bool(engine.profile.scorer)


@pytest.mark.parametrize(("gigabytes", "name"), [(0, "small"), (8, "small"), (15.6, "paper"), (80, "paper")])
def test_the_default_follows_the_hardware(gpu, gigabytes, name):
    gpu(gigabytes)
    assert selection.default_profile().name == name


def test_a_trained_profile_is_kept_while_the_hardware_can_run_it(gpu):
    gpu(80)
    assert selection.default_profile([load_profile("small")]).name == "small"
    gpu(0)
    assert selection.default_profile([load_profile("paper")]).name == "small"


def test_a_closed_gate_leaves_the_open_models_running_and_says_so(tiny_built_ins, gated_gemma, gpu, database, caplog):
    gpu(80)
    service = Service(database)

    page = running_models(service)
    assert "proposed by phi and llama" in page
    assert "Accept its licence" in page and "Accept its licence" in caplog.text
    assert service.recover(Case.single(*PAIR)).perplexity


def test_a_profile_asked_for_by_name_fails_at_a_closed_gate(tiny_built_ins, gated_gemma):
    with pytest.raises(ModelAccessError, match=r"gemma is gated.*HF_TOKEN"):
        Engine.load("paper")


def test_small_serves_from_the_cpu_while_training_needs_the_gpu(tiny_built_ins, gpu, database, add_labels):
    gpu(15.6)
    service = Service(database)
    add_labels(toy.team_rows())
    in_flight = service.setup()
    released = weakref.ref(in_flight.engine.team)
    jobs.start(database, service.profile, jobs.RETRAIN)
    try:
        assert service.setup().engine.profile.name == "small"
        assert "from the CPU until it ends" in service.notices()[0]
        del in_flight
        assert service.recover(Case.single(*PAIR)).rewrite_prompt
        assert released() is None
    finally:
        jobs.stop(database)
    assert service.setup().engine.profile.name == "paper"
    assert not service.notices()


def test_a_full_gpu_does_not_stop_the_start(tiny_built_ins, gpu, database, monkeypatch):
    load = AutoTokenizer.from_pretrained

    def exhaust(name, *arguments, **options):
        if str(name).endswith("phi"):
            raise torch.OutOfMemoryError
        return load(name, *arguments, **options)

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", exhaust)
    gpu(80)
    service = Service(database)
    assert service.setup().engine.profile.name == "small" and "too full" in service.notices()[0]
    with pytest.raises(RecoveryError, match="out of memory"):
        Service(database, "paper")


def test_a_version_for_other_models_is_refused_by_name(profile, models, database, tmp_path):
    other = load_profile(toy.write_profile(tmp_path / "other.toml", models, ("gemma", "phi"), "phi"))
    versions.pack(database, profile, "shipped", tmp_path / "version.zip")

    with pytest.raises(InputError, match=r"made for .*llama, but the profile other runs .*gemma"):
        versions.unpack(database, other, tmp_path / "version.zip")
    with pytest.raises(InputError, match=r"made for .*llama"):
        Engine.load(other, profile.version)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scorer = ", "not valid TOML"),
        ("sampels = 3", "sampels"),
        ("retrieved = 0", "needs a proposer"),
        (None, "no profile"),
    ],
)
def test_a_bad_profile_names_its_cause(tmp_path, text, cause):
    if text:
        (tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_profile(tmp_path / "own.toml")
