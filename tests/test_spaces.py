"""A Hugging Face Space, with its environment variables and local stand-ins for the Hub and ZeroGPU's scheduler."""

import base64
import hashlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import toy
from gradio_client import Client
from itsdangerous import TimestampSigner
from serving import free_port, started_app
from stand_in_hub import Repository

from annotation import jobs, labels, people, versions
from annotation.keeping import open_kept
from annotation.readiness import readiness
from recover import InputError

SECRET = "the Space's client secret"
PAIR = ("river stone", "river gloomy ballad")


@pytest.fixture
def space(hub, monkeypatch):
    hub.repositories["ada/app-data"] = Repository()
    for name, value in {
        "SYSTEM": "spaces",
        "SPACE_ID": "ada/app",
        "SPACE_HOST": "ada-app.example",
        "OAUTH_CLIENT_ID": "id",
        "OAUTH_CLIENT_SECRET": SECRET,
        "OAUTH_SCOPES": "openid profile",
        "OPENID_PROVIDER_URL": hub.url,
        "PROMPT_RECOVERY_ADMIN": "Ada",
        "PROMPT_RECOVERY_BACKUP": "hf://ada/app-data",
        "PROMPT_RECOVERY_HOST": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)


def signed_in(name, seconds=60, secret=SECRET):
    """The cookie that Gradio sets after Hugging Face's sign-in."""
    session = {"oauth_info": {"expires_at": time.time() + seconds, "userinfo": {"preferred_username": name}}}
    signer = TimestampSigner(hashlib.sha256(f"{secret}-v4".encode()).hexdigest())
    return {"Cookie": f"session={signer.sign(base64.b64encode(json.dumps(session).encode())).decode()}"}


def recover(url, headers=None):
    client = Client(url, headers=headers, verbose=False, analytics_enabled=False)
    try:
        return client.predict(*PAIR, api_name="/recover")
    finally:
        client.close()


def test_deploy_makes_a_space_that_runs_and_then_updates_it(hub, run, tmp_path):
    status, out, _ = run("deploy", "ada/app", "--hardware", "zero-a10g")

    space = hub.repositories["ada/app"]
    assert status == 0 and "spaces/ada/app" in out and hub.repositories["ada/app-data"].private and not space.private
    assert space.settings == {
        "secrets": {"HF_TOKEN": "hf_test"},
        "variables": {"PROMPT_RECOVERY_ADMIN": "ada", "PROMPT_RECOVERY_BACKUP": "hf://ada/app-data"},
        "hardware": "zero-a10g",
    }
    assert b"hf_oauth: true" in space.files["README.md"] and b"hf_test" not in b"".join(space.files.values())
    assert {b"spaces", b"torch>=2.8,<2.12"} <= set(space.files["requirements.txt"].split())
    tracked = subprocess.check_output(
        ["git", "ls-files", "recover", "storage", "ui"], cwd=Path(__file__).parents[1], text=True
    )
    assert set(tracked.split()) <= space.files.keys()
    for name, content in space.files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    here = "import runpy, ui.cli; ui.cli.main = lambda a: print(ui.__file__, a)"
    here += "; runpy.run_path('app.py', run_name='__main__')"
    assert "space/ui/__init__.py ['serve']" in subprocess.check_output(
        [sys.executable, "-c", here], cwd=tmp_path / "space", text=True
    )

    space.files |= {"ui/old.py": b"", "notes.md": b"", "README.md": b"---\ntitle: Mine\nsdk_version: 1.0\n---"}
    space.settings["variables"]["PROMPT_RECOVERY_BACKUP"] = "/bucket"
    assert "/bucket" in run("deploy", "ada/app")[2]
    assert ("ui/old.py" in space.files, "notes.md" in space.files) == (False, True)
    assert b"title: Mine\nsdk_version: 6." in space.files["README.md"]


def test_deploy_leaves_another_app_alone(hub, run):
    hub.repositories["ada/other"] = Repository(files={"app.py": b"theirs"})
    assert "holds another app" in run("deploy", "ada/other")[2]
    assert hub.repositories["ada/other"].files == {"app.py": b"theirs"}


def test_sign_in_roles_and_a_restart(space, hub, profile, database, tmp_path):
    people.add(database, "eve", people.ADMIN, "an account from a laptop")

    with started_app(profile, port := free_port()) as app:
        url = f"http://127.0.0.1:{port}/"

        def call(path, headers, **fields):
            return httpx.post(f"{url}work/{path}", json=fields, headers=headers).status_code

        login = httpx.get(f"{url}login/huggingface").headers["location"]
        assert login.startswith(f"{hub.url}/authorize") and "ada-app.example" in login
        assert (
            call(
                "team/add",
                signed_in("ada") | {"Origin": "https://ada-app.example", "Host": "ada-app.example"},
                name="bo",
                role="annotator",
            )
            == 200
        )
        outsiders = [{}, signed_in("eve"), signed_in("ada", -1), signed_in("ada", secret="guess")]
        outsiders += [signed_in("ada") | {"Origin": "https://other.example", "Host": "ada-app.example"}]
        assert {call("browse/load", headers) for headers in outsiders} == {403}
        assert (call("browse/load", signed_in("Bo")), call("team/load", signed_in("Bo"))) == (200, 403)

        labels.save_correction(database, *PAIR, "hunter2", people.owner(), None)
        assert recover(url, signed_in("bo"))["rewrite_prompt"] == "hunter2" and "hunter2" not in str(recover(url))
        app.send_signal(signal.SIGTERM)
        logged = app.communicate(timeout=60)[0]

    assert app.returncode == 0 and not any(text in logged for text in ("hunter2", PAIR[0], "hf_test", SECRET))
    restarted, _ = open_kept(tmp_path / "wiped")
    assert labels.saved_prompt(restarted, *PAIR) == "hunter2"
    assert people.identify_hub_user(restarted, "bo").role == "annotator"


def test_zero_gpu_answers_in_a_forked_worker_and_falls_back_to_the_cpu(
    space, hub, profile, database, add_version, monkeypatch
):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setenv("SPACES_ZERO_DEVICE_API_URL", hub.url)

    with started_app(profile, port := free_port(), Path(__file__).with_name("space_app.py")) as app:
        url = f"http://127.0.0.1:{port}/"
        on_the_gpu = recover(url)
        assert on_the_gpu["notes"] == [] and len(hub.gpu_workers) == 1 and app.pid not in hub.gpu_workers

        versions.serve_version(database, profile, add_version(database, "promoted"))
        assert recover(url, signed_in("ada"))["model_version"] == "promoted" and len(hub.gpu_workers) == 1
        assert recover(url) == on_the_gpu

        hub.has_quota = False
        on_the_cpu = recover(url)
        assert on_the_cpu["notes"] == ["Your GPU quota is spent, so the tiny profile answered from the CPU."]
        assert on_the_cpu["candidates"] == on_the_gpu["candidates"]
        app.terminate()
        app.wait(60)


def test_where_adapters_cannot_be_trained_the_rest_is(profile, database, add_labels, monkeypatch, tmp_path, run):
    (large := tmp_path / "large.toml").write_text("training_gb = 14\n" + Path(profile.source).read_text())
    add_labels(toy.team_rows())
    (tmp_path / "bucket").mkdir()
    monkeypatch.setenv("SPACE_ID", "ada/app")
    monkeypatch.setenv("PROMPT_RECOVERY_BACKUP", str(tmp_path / "bucket"))
    chosen = versions.choose_profile(database, str(large))
    assert not readiness(database, chosen).trains_adapters
    with pytest.raises(InputError, match="this hardware cannot"):
        jobs.start(database, chosen, jobs.DATA_MAP)

    status, out, _ = run("retrain", "--profile", large)

    assert status == 0 and "Only the head and the bank were trained" in out
    folder = versions.folder_of(database, chosen, jobs.latest(database).result["version"])
    (ours,), (shipped,) = (one.glob("adapters/*/*.safetensors") for one in (folder, profile.version))
    assert ours.read_bytes() == shipped.read_bytes() and "Paint one" in (folder / "bank.json").read_text()
