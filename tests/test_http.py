"""The running server, from a script's side: one answer through every interface, and who may do what."""

import json

import httpx
import pytest
import toy
from gradio_client import Client
from serving import free_port

from annotation import jobs, labels
from recover import Engine, Example
from ui.pages.access import OWNER_ONLY
from ui.pages.server import launch

PAIR = ("stone garden", "stone gloomy ballad")
SECRET = "Rewrite this as a gloomy ballad, hunter2."
VISITORS = [{"X-Forwarded-For": "127.0.0.9"}, {"Origin": "http://localhost:1"}, {"Host": "app.example"}]


@pytest.fixture
def page(service):
    page = launch(service, None, free_port())
    yield page
    page.close(verbose=False)


def call(url, *arguments, **options):
    client = Client(url, verbose=False, analytics_enabled=False, **options)
    try:
        return client.predict(*arguments, api_name="/recover")
    finally:
        client.close()


def test_every_interface_gives_the_same_answer(page, profile, run, tmp_path):
    toy.write_rows(tmp_path / "in.jsonl", [Example(*PAIR, "Ignored.")])
    run("batch", tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl", "--profile", profile.source)

    answer = Engine.load(profile).recover(*PAIR).to_dict()
    assert {"rewrite_prompt", "perplexity", "expected_scs", "candidates", "model_version"} <= answer.keys()
    assert call(page.local_url, *PAIR) == answer
    assert json.loads((tmp_path / "out.jsonl").read_text()) == answer
    assert json.loads(run("recover", *PAIR, "--json", "--profile", profile.source)[1]) == answer


def test_the_server_enforces_the_limit_and_stores_nothing(page, database):
    assert "limit is 100,000" in call(page.local_url, "a", "b" * 100_001)["error"]
    call(page.local_url, *PAIR)
    assert labels.counts(database).pairs == 0


def send(page, function, headers):
    """Call a page's handler as a browser would, and return all that comes back."""
    by_label = {"Original text": PAIR[0], "Rewritten text": PAIR[1], "Time budget in minutes": 1}
    default = lambda block: "A prompt." if block.get_block_name() in ("textbox", "api") else None  # noqa: E731
    data = [by_label.get(getattr(block, "label", None), default(block)) for block in function.inputs]
    job = {"data": data, "fn_index": function._id, "session_hash": "test", "event_data": {"value": "shipped"}}
    with httpx.Client(base_url=page.local_url, headers=headers, timeout=60) as client:
        client.post("gradio_api/queue/join", json=job).raise_for_status()
        return client.get("gradio_api/queue/data", params={"session_hash": "test"}).text


@pytest.mark.parametrize("headers", VISITORS, ids=lambda headers: next(iter(headers)))
def test_a_visitor_can_recover_and_nothing_else(page, database, add_labels, headers):
    add_labels([Example(*PAIR, SECRET), *toy.team_rows()])
    before = labels.last_answer_id(database)

    replies = {f.api_name: send(page, f, headers) for f in page.fns.values() if f.fn}

    assert all('"success":true' in reply for reply in replies.values())
    assert not any("hunter2" in reply for reply in replies.values())
    open_to_all = {name.rstrip("_0123456789") for name, reply in replies.items() if OWNER_ONLY not in reply}
    assert open_to_all == {"recover", "show_answer", "introduce", "start_watching", "stop_watching"}
    assert labels.last_answer_id(database) == before and jobs.latest(database) is None
    for path in ("download/labels.jsonl", "download/versions/shipped.zip", f"gradio_api/file={database.path}"):
        assert httpx.get(page.local_url + path, headers=headers).status_code == 403


def test_the_owner_gets_the_labels(page, add_labels):
    add_labels([Example(*PAIR, SECRET)])
    assert call(page.local_url, *PAIR)["rewrite_prompt"] == SECRET
    assert httpx.get(page.local_url + "download/labels.jsonl").json()["rewrite_prompt"] == SECRET


def test_on_a_public_address_nobody_is_the_owner(service, add_labels):
    add_labels([Example(*PAIR, SECRET)])
    port = free_port()
    page = launch(service, "0.0.0.0", port)
    try:
        assert "hunter2" not in str(call(f"http://127.0.0.1:{port}", *PAIR))
    finally:
        page.close(verbose=False)
