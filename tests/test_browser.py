"""The pages in a real browser."""

import json
import threading
import time

import pytest
import toy
from playwright.sync_api import expect
from serving import free_port, running_app
from toy import BALLAD, pairs_of
from workplace import queue

from annotation import jobs, labels
from recover.interruption import stop_if_asked
from ui.pages.server import launch

ORIGINAL, REWRITE = "stone garden <b>海🙂</b>", "stone gloomy ballad"
CORRECTION = "Sing <img src=x onerror=\"document.title='x'\"> {{7}} ${1+1} `a` @children \\n"


@pytest.fixture
def page(new_page):
    return new_page()


def recover(page):
    page.get_by_role("button", name="Recover the prompt").click()


def test_paste_candidates_correct_restart(page, profile, database):
    port = free_port()
    best = page.locator(".best:not(.working) .best-prompt")
    with running_app(profile, port) as url:
        page.goto(url)
        expect(page.locator("#models")).to_contain_text("proposed by llama")
        recover(page)
        expect(page.get_by_role("alert")).to_have_text("The rewrite is empty.")

        page.get_by_label("Original text", exact=True).fill(ORIGINAL)
        page.get_by_label("Rewritten text", exact=True).fill(REWRITE)
        recover(page)
        expect(page.get_by_role("columnheader", name="Expected SCS")).to_be_visible()
        expect(page.locator("#chart .point")).to_have_count(page.locator(".candidates tbody tr").count())
        page.locator(".best").get_by_role("button", name="Copy").click()
        assert page.evaluate("navigator.clipboard.readText()") == best.inner_text()
        assert labels.counts(database).pairs == 0

        second = page.locator(".candidates tbody tr").nth(1)
        second.get_by_role("button", name="Accept").click()
        expect(page.locator("#saved")).to_contain_text("Saved")
        assert labels.saved_prompt(database, ORIGINAL, REWRITE) == second.locator("td").nth(1).inner_text()

        second.get_by_role("button", name="Edit").press("Enter")
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(CORRECTION)
        page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_contain_text(CORRECTION)

        page.get_by_label("Rewritten text", exact=True).fill("another text")
        page.get_by_role("button", name="Save correction").click()
        expect(page.locator("#saved")).to_contain_text("Not saved. The texts have changed")
        page.get_by_label("Rewritten text", exact=True).fill(REWRITE)

    with running_app(profile, port) as url:
        page.reload()
        expect(page.get_by_label("Original text", exact=True)).to_have_value(ORIGINAL)
        page.get_by_label("Reference prompt").fill(CORRECTION)
        page.keyboard.press("Enter")
        expect(best).to_have_text(CORRECTION)
        expect(page.locator(".best")).to_contain_text("SCS 1.00")
        expect(page.locator(".best")).to_contain_text("Your saved correction")
        assert page.title() == "Prompt Recovery"

        page.get_by_role("button", name="Blunt email").click()
        expect(page.locator(".best")).to_contain_text("Most likely prompt")


def test_several_pairs_a_check_and_a_cluster(page, profile, database):
    pairs = pairs_of(BALLAD, 5)
    queue(database, pairs[2:])
    with running_app(profile, free_port()) as url:
        page.goto(url)
        expect(page.locator("#models")).to_contain_text("proposed by")
        expect(page.get_by_role("textbox")).to_have_count(3)
        for suffix, (original, rewritten) in zip(["", " 2", " 3"], [("a", "b"), *pairs], strict=False):
            if suffix:
                page.get_by_role("button", name="Add a pair").click()
            page.get_by_label(f"Original text{suffix}", exact=True).fill(original)
            page.get_by_label(f"Rewritten text{suffix}", exact=True).fill(rewritten)
        page.get_by_role("button", name="Remove pair 1").click()
        expect(page.get_by_label("Original text 2")).to_have_value(pairs[1][0])
        page.reload()
        expect(page.get_by_label("Original text 2")).to_have_value(pairs[1][0])
        expect(page.get_by_role("textbox")).to_have_count(5)
        recover(page)
        expect(page.locator(".best:not(.working) .best-prompt")).to_have_text(BALLAD)

        page.locator(".best").get_by_role("button", name="Check").click()
        expect(page.locator("#proof")).to_contain_text("Similarity to the real rewrite")
        expect(page.locator("#proof .text").first).to_have_text(pairs[0][1])
        page.get_by_label("Know better?").fill(CORRECTION)
        page.get_by_role("button", name="Check it").click()
        expect(page.locator(".candidates tr", has_text="you typed it")).to_contain_text(CORRECTION)
        expect(page.locator("#proof .checked")).to_have_text(CORRECTION)
        page.get_by_role("button", name="Save correction").click()
        expect(page.locator("#saved")).to_contain_text("Saved for 2 of 2 pairs")

        page.get_by_role("tab", name="Clusters").click()
        page.get_by_role("button", name="Sort the open pairs").click()
        expect(page.get_by_label("Their prompt")).to_have_value(BALLAD)
        page.get_by_label("Belongs").first.uncheck()
        page.get_by_label("Their prompt").fill("Sing it.")
        page.keyboard.press("Enter")
        expect(page.locator("#clusters")).to_contain_text("Saved “Sing it.” for 2 pairs.")
        assert labels.counts(database).labelled == 4
        page.locator("#clusters").get_by_role("button", name="Undo").click()
        expect(page.get_by_label("Belongs")).to_have_count(3)


def test_retrain_roll_back_and_download_from_the_admin_tab(page, profile, database, add_labels):
    def open_admin():
        page.get_by_role("tab", name="Admin").click()

    with running_app(profile, free_port()) as url:
        page.goto(url)
        open_admin()
        expect(page.locator("#outlook")).to_contain_text("Save or import 80 more")
        add_labels(toy.team_rows())
        expect(page.locator("#outlook")).to_contain_text("Estimated time")
        try:
            page.get_by_role("button", name="Retrain").click()
            page.get_by_role("button", name="Cancel").click()
            expect(page.locator("#retraining-status")).to_contain_text("Cancelled")

            page.get_by_role("button", name="Retrain").click()
            expect(page.locator("#retraining-status progress")).to_be_visible()
            page.reload()
            open_admin()
            expect(page.locator("#retraining-status")).to_contain_text("was promoted", timeout=240_000)
            expect(page.locator("#losses .scatterlayer .js-line")).to_be_attached()
            expect(page.locator("#comparison")).to_contain_text("Paint one")
            version = jobs.latest(database).result["version"]
            expect(page.locator("#models")).to_contain_text(version)

            page.once("dialog", lambda dialog: dialog.accept())
            page.locator("#versions").get_by_role("button", name="Publish").click()
            expect(page.locator("#versions tbody tr").first).to_contain_text("Public")
            page.locator("#versions").get_by_role("button", name="Serve").click()
            expect(page.locator("#models")).not_to_contain_text(version)

            page.get_by_role("button", name="Draw the data map").click()
            expect(page.locator("#map .point")).to_have_count(288, timeout=240_000)
        finally:
            jobs.stop(database)

        with page.expect_download() as download:
            page.get_by_role("link", name="Download all").click()
        assert len([json.loads(line) for line in download.value.path().read_bytes().splitlines()]) == 288

        with page.expect_download() as download:
            page.locator("#versions").get_by_role("link", name="Download").first.click()
        archive = {"name": "v.zip", "mimeType": "application/zip", "buffer": download.value.path().read_bytes()}
        page.locator("#admin input[type=file]").set_input_files(archive)
        expect(page.locator("#version-upload")).to_contain_text(f"{version} is here already")


def test_with_nowhere_lasting_the_page_says_why_and_the_correction_downloads(page, profile, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "ada/app")
    monkeypatch.setenv("PROMPT_RECOVERY_HOST", "127.0.0.1")
    with running_app(profile, free_port()) as url:
        page.goto(url)
        expect(page.locator("#models")).to_contain_text("this Space has nowhere lasting to write")
        page.get_by_role("button", name="Blunt email").click()
        page.get_by_label("Know better?").fill(CORRECTION)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download it").click()
        assert json.loads(download.value.path().read_bytes())["rewrite_prompt"] == CORRECTION
        expect(page.get_by_role("button", name="Accept")).to_have_count(0)
        expect(page.get_by_role("tab")).to_have_text(["Recover"])


def test_a_download_leaves_out_a_pair_that_does_not_fit(page, service, monkeypatch):
    monkeypatch.setattr("recover.stages.doubts.misfits", lambda kinds: [0] if len(kinds) > 1 else [])
    app = launch(service, None, free_port())
    try:
        page.goto(app.local_url)
        expect(page.locator("#models")).to_contain_text("proposed by")
        page.get_by_label("Rewritten text", exact=True).fill("odd one")
        page.get_by_role("button", name="Add a pair").click()
        page.get_by_label("Rewritten text 2").fill("gloomy ballad")
        recover(page)
        page.get_by_label("Know better?").fill(CORRECTION)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download it").click()
    finally:
        app.close()

    wanted = {"original_text": "", "rewritten_text": "gloomy ballad", "rewrite_prompt": CORRECTION}
    assert json.loads(download.value.path().read_bytes()) == wanted


def test_a_waiting_person_sees_their_place_and_a_closed_page_stops_its_work(new_page, service, monkeypatch):
    recover_once, stopped = service.recover, threading.Event()

    def slowly(case, *rest):
        try:
            while case.pairs[0][0] == "endless":
                stop_if_asked()
                time.sleep(0.05)
        finally:
            stopped.set()
        return recover_once(case, *rest)

    monkeypatch.setattr(service, "recover", slowly)
    app, pages = launch(service, None, free_port()), {"endless": new_page(), "river": new_page()}
    try:
        for original, page in pages.items():
            page.goto(app.local_url)
            expect(page.locator("#models")).to_contain_text("proposed by")
            page.get_by_label("Original text", exact=True).fill(original)
            page.get_by_label("Rewritten text", exact=True).fill(REWRITE)
            recover(page)
            expect(page.locator("#answer")).to_contain_text("First guess")
        expect(pages["river"].locator("#answer")).to_contain_text("1 request is ahead of yours.")
        assert not stopped.is_set()

        pages["endless"].close()

        expect(pages["river"].locator("#answer")).to_contain_text("Most likely prompt")
    finally:
        app.close(verbose=False)
