"""The running server, from a script's side: one answer through every interface, and who may do what."""

import json
import threading
from dataclasses import asdict
from functools import partial

import httpx
import pytest
import toy
from gradio_client import Client
from serving import free_port
from starlette.routing import Route

from annotation import browse, jobs, labels, people, proposals, versions
from annotation.service import Service
from recover import Engine, Example, RecoveryError
from recover.case import Case
from recover.files.jsonl import read_jsonl
from recover.interruption import Interrupted
from ui.pages.line import LONGEST_LINE, Line
from ui.pages.rate_limit import LIMITS, RECOVERING
from ui.pages.server import launch

PAIR = ("stone garden", "stone gloomy ballad")
PASSWORD = "correct horse"
SECRET = "Rewrite this as a gloomy ballad, hunter2."
VISITORS = [{"X-Forwarded-For": "127.0.0.9"}, {"Origin": "http://localhost:1"}, {"Host": "app.example"}]


@pytest.fixture
def page(service):
    page = launch(service, None, free_port())
    yield page
    page.close(verbose=False)


def call(url, *arguments, endpoint="recover", **options):
    client = Client(url, verbose=False, analytics_enabled=False, **options)
    try:
        return client.predict(*arguments, api_name=f"/{endpoint}")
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


def test_groups_checks_and_clusters_are_the_same_through_every_interface(page, engine, profile, run, tmp_path):
    pairs, prompt = [PAIR, ("river", "river gloomy ballad"), ("", "train dry memo")], "Make it dry."

    def printed(*arguments):
        return json.loads(run(*arguments, "--json", "--profile", profile.source)[1])

    group = engine.recover_group(pairs).to_dict()
    assert call(page.local_url, pairs, endpoint="recover_group") == printed("recover", *sum(pairs, ())) == group
    scored = engine.recover("", PAIR[1], typed=[prompt]).to_dict()
    assert call(page.local_url, [["", PAIR[1]]], [prompt], endpoint="score") == scored
    assert printed("recover", PAIR[1], "--prompt", prompt) == scored
    for name in ("replay", "explain"):
        wanted = asdict(getattr(engine, name)(*PAIR, prompt))
        assert call(page.local_url, *PAIR, prompt, endpoint=name) == printed(name, *PAIR, "--prompt", prompt) == wanted

    clusters = engine.find_prompts(pairs)
    assert call(page.local_url, pairs, endpoint="find_prompts") == {"clusters": [one.to_dict() for one in clusters]}
    file = toy.write_rows(tmp_path / "in.jsonl", [Example(*pair, "Ignored.") for pair in pairs])
    run("batch", file, "--out", tmp_path / "out.jsonl", "--find-groups", "--profile", profile.source)
    numbers = {member: str(number) for number, one in enumerate(clusters, 1) for member in one.members}
    assert [line["group"] for line in read_jsonl(tmp_path / "out.jsonl")] == [numbers[at] for at in range(3)]
    assert "Pair 2: The rewrite is empty" in call(page.local_url, [PAIR, ["a", ""]], endpoint="recover_group")["error"]


def test_the_server_enforces_the_limit_and_stores_nothing(page, database):
    assert "limit is 100,000" in call(page.local_url, "a", "b" * 100_001)["error"]
    call(page.local_url, *PAIR)
    assert labels.counts(database).pairs == 0


def send(page, function, headers):
    """Call a page's handler as a browser would, and return all that comes back."""
    by_label = {"Original text": PAIR[0], "Rewritten text": PAIR[1], "Time budget in minutes": 1, "Labels of": ""}
    default = lambda block: "A prompt." if block.get_block_name() in ("textbox", "api") else None  # noqa: E731
    by_label |= {f"{side} text {number}": "" for side in ("Original", "Rewritten") for number in range(2, 7)}
    data = [by_label.get(getattr(block, "label", None), default(block)) for block in function.inputs]
    job = {"data": data, "fn_index": function._id, "session_hash": "test", "event_data": {"value": "shipped"}}
    with httpx.Client(base_url=page.local_url, headers=headers, timeout=60) as client:
        client.post("gradio_api/queue/join", json=job).raise_for_status()
        return client.get("gradio_api/queue/data", params={"session_hash": "test"}).text


# The least role for each handler of the page, each screen's call and each other route. None is anyone.
HANDLERS = {
    None: """recover recover_group score replay explain show_answer check check_candidate introduce show_tabs
        start_watching stop_watching save download accept leave""",
    "annotator": "find_prompts",
    "reviewer": "measure",
    "admin": "refresh start resume cancel serve_version",
}
ROUTES = {
    None: "account/load account/sign_in account/sign_out",
    "annotator": """account/change_password annotate/load annotate/save annotate/skip annotate/flag annotate/back
        annotate/undo annotate/bring_back annotate/draft annotate/candidates browse/load pair/load importing/load
        history/load settings/load proposals/load clusters/load clusters/sort clusters/progress clusters/name
        clusters/label clusters/undo""",
    "reviewer": """browse/revert pair/settle pair/dismiss pair/reopen pair/delete exporting/load labels.jsonl
        labels.parquet labels.csv labels.xlsx proposals/approve proposals/reject""",
    "admin": """upload importing/begin importing/preview importing/store importing/answer history/progress
        history/remove history/undo settings/save exporting/to_hub team/load team/add team/set_role team/set_password
        team/remove version/load version/add answers/{id}.jsonl answers/{id}.csv versions/{id}.zip
        team/erase pair/erase""",
}


def allowed(table, role):
    roles = list(table)
    return {name for one in roles[: roles.index(role) + 1] for name in table[one].split()}


def walk(page, headers):
    """Call everything that the server has, and return the names that were not refused, and all that came back."""
    replies = {f.api_name: send(page, f, headers) for f in page.fns.values() if f.fn}
    assert all('"success":true' in reply for reply in replies.values())
    handlers = {name.rstrip("_0123456789") for name, reply in replies.items() if "This needs the role" not in reply}
    routes = set()
    ours = [route for route in page.app.routes if type(route) is Route and "ui." in route.endpoint.__module__]
    for route in sorted(ours, key=lambda route: "sign_out" in route.path):
        method = "POST" if "POST" in route.methods else "GET"
        reply = httpx.request(method, page.local_url + route.path[1:], headers=headers, json={})
        assert reply.status_code in (200, 400, 403)
        replies[route.path] = reply.text
        if reply.status_code != 403:
            routes.add(route.path.split("/", 2)[2])
    return handlers, routes, str(replies)


@pytest.mark.parametrize("headers", VISITORS, ids=lambda headers: next(iter(headers)))
def test_a_visitor_can_recover_and_nothing_else(page, database, add_labels, headers):
    add_labels([Example(*PAIR, SECRET), *toy.team_rows()])
    before = labels.revision(database)

    handlers, routes, replies = walk(page, headers)

    assert "hunter2" not in replies
    assert handlers == allowed(HANDLERS, None) and routes <= allowed(ROUTES, None)
    assert labels.revision(database) == before and jobs.latest(database) is None
    assert httpx.get(f"{page.local_url}gradio_api/file={database.path}", headers=headers).status_code == 403


@pytest.mark.parametrize("role", [None, *people.ROLES])
def test_each_role_reaches_exactly_what_it_should(page, database, role):
    people.add(database, "ada", people.ADMIN, PASSWORD)
    people.add(database, "bo", role or people.ANNOTATOR, PASSWORD)
    signed_in = httpx.post(page.local_url + "work/account/sign_in", json={"name": "bo", "password": PASSWORD})
    cookie = signed_in.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    headers = {"Cookie": cookie.partition(";")[0]} if role else {}

    assert httpx.post(page.local_url + "work/browse/load", json={}, headers=headers | VISITORS[1]).status_code == 403
    assert walk(page, headers)[:2] == (allowed(HANDLERS, role), allowed(ROUTES, role))


def test_a_visitors_correction_reaches_nothing_until_it_is_approved(page, database, service, exported):
    (saving,) = [function for function in page.fns.values() if function.api_name == "save"]
    assert "waits for review" in send(page, saving, VISITORS[0])
    assert labels.counts(database).pairs == 0 and "A prompt." not in str(call(page.local_url, *PAIR))

    ((proposal, _),), _ = proposals.waiting(database, 9)
    httpx.post(page.local_url + "work/proposals/approve", json={"id": proposal.id}).raise_for_status()

    assert [(row.prompt, row.author) for row in browse.search(database, "visitors").rows] == [
        ("A prompt.", "(visitor)")
    ]
    assert "A prompt." not in str(call(page.local_url, *PAIR, headers=VISITORS[0]))


def test_visitors_get_only_a_published_version_and_never_its_prompts(service, database, profile, add_version):
    secret = service.first_answer(Case.single(*PAIR)) + " hunter2"
    versions.serve_version(database, profile, add_version(database, "trained", prompts=[secret]))
    assert secret in service.setup().version.bank.prompts
    assert service.recover(Case.single(*PAIR), for_team=False).model_version != "trained"

    versions.publish(database, profile, "trained")

    assert service.recover(Case.single(*PAIR), for_team=False).model_version == "trained"
    assert secret not in service.setup(for_team=False).version.bank.prompts


def test_each_visitor_has_a_rate_limit_of_their_own(page, monkeypatch):
    monkeypatch.setitem(LIMITS, RECOVERING, "1/hour")
    # Only text in a header: nothing is sent to these addresses.
    chains = ["1.0.0.1, 10.0.0.1", "1.0.0.9, 1.0.0.1, 10.0.0.2", "1.0.0.2, 10.0.0.1"]
    answers = [call(page.local_url, *PAIR, headers={"X-Forwarded-For": chain}) for chain in chains]
    assert ["limit for recovering" in one.get("error", "") for one in answers] == [False, True, False]
    assert not any("error" in call(page.local_url, *PAIR) for _ in range(2))


def test_an_example_is_answered_ahead(page, service, add_labels, monkeypatch):
    fresh = service.recover(Case.single(*PAIR), for_team=False)
    assert service.prepare_example(Case.single(*PAIR)) and not service.prepare_example(Case.single(*PAIR))
    assert service.prepared(Case.single(*PAIR), for_team=True) == fresh
    add_labels([Example(*PAIR, SECRET)])
    assert service.prepared(Case.single(*PAIR), for_team=True) is None
    monkeypatch.delattr(Service, "recover")
    assert call(page.local_url, *PAIR, headers=VISITORS[0]) == fresh.to_dict()


def test_the_line_is_fair_and_bounded_and_drops_those_who_left():
    line, go_on, done = Line(), threading.Event(), []
    first = line.join(go_on.wait)
    left = line.join(lambda: done.append("left"), has_left=lambda: True)
    others = [line.join(partial(done.append, number)) for number in range(LONGEST_LINE - 2)]
    assert [line.ahead_of(turn) for turn in (first, left, others[0])] == [0, 1, 2]
    with pytest.raises(RecoveryError, match="waiting already"):
        line.join(list)

    go_on.set()
    others[-1].result()

    assert done == list(range(LONGEST_LINE - 2)) and isinstance(left.exception(), Interrupted)


def test_an_upload_past_the_limit_is_refused_and_not_kept(page, database, monkeypatch):
    monkeypatch.setattr("ui.screens.calls.MAX_FILE_BYTES", 10**6)
    for content in (b"a" * (10**6 + 1), iter([b"a" * 10**6, b"a"])):
        reply = httpx.post(page.local_url + "work/upload?name=../../a.csv", content=content)
        assert "larger than the limit of 1 MB" in reply.json()["error"]
    assert not list(database.folder.parent.rglob("*.csv"))


def test_the_page_reads_no_file_of_the_server(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = toy.write_rows(tmp_path / "rows" / "a.jsonl", [Example(*PAIR, SECRET)])
    for fields in ({"dataset": str(file)}, {"dataset": "rows/a.jsonl"}, {"upload": "../../rows"}):
        assert httpx.post(page.local_url + "work/importing/begin", json=fields).status_code == 400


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
