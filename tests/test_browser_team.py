"""A team's day in real browsers: import, annotate side by side by keyboard, review, export."""

import json

import pandas
import toy
from playwright.sync_api import expect
from serving import free_port, running_app

from annotation import collection, labels, people
from annotation.importing import import_rows
from recover.files.reader import Row

PASSWORD = "correct horse"
TRICKY = "Sing <img src=x onerror=\"document.title='x'\"> {{7}} & skip, flag"
ROWS = toy.stage1_rows(1, seed=3)[:8]


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def sign_in_by_keyboard(page, url, name):
    page.goto(url)
    page.get_by_text("Sign in to annotate").press("Enter")
    for text in (name, PASSWORD):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    page.get_by_role("tab", name="Annotate").press("Enter")
    expect(page.locator("#annotate .pick").first).to_be_visible()


def key_on(page):
    return page.locator("#annotate [name=key]").input_value()


def press(page, key, notice):
    before = key_on(page)
    page.keyboard.press(key)
    expect(page.locator("#annotate [name=key]")).not_to_have_value(before)
    expect(page.locator("#annotate .notice")).to_contain_text(notice)


def test_two_people_annotate_side_by_side_by_keyboard(new_page, profile, database):
    import_rows(database, [Row(0, row.original_text, row.rewritten_text) for row in ROWS], "ada")
    collection.configure(database, "default", order="file", blind_percent=0, guidelines="Name the <b>form</b>.")
    for name, role in (("ada", people.ADMIN), ("bo", people.ANNOTATOR)):
        people.add(database, name, role, PASSWORD)
    ada, bo, port = new_page(), new_page(), free_port()

    def label(row):
        return labels.saved_prompt(database, ROWS[row].original_text, ROWS[row].rewritten_text)

    with running_app(profile, port) as url:
        sign_in_by_keyboard(ada, url, "ada")
        sign_in_by_keyboard(bo, url, "bo")
        assert (key_on(ada), key_on(bo)) == (ROWS[0].key, ROWS[1].key)
        expect(bo.get_by_role("tab")).to_have_text(["Recover", "Annotate", "Clusters", "Browse"])
        expect(bo.locator("aside")).to_contain_text("Name the <b>form</b>.")
        expect(bo.locator("#annotate ins")).to_have_text(ROWS[1].rewritten_text.partition(" ")[2])

        picked = ada.locator(".pick span").nth(1).inner_text()
        ada.keyboard.press("2")
        press(ada, "Enter", "Saved.")
        bo.keyboard.press("e")
        bo.keyboard.type(TRICKY)
        press(bo, "Enter", "Saved.")
        assert (label(0), label(1), key_on(ada), key_on(bo)) == (picked, TRICKY, ROWS[2].key, ROWS[3].key)

        press(ada, "s", "Skipped.")
        press(bo, "f", "Flagged")
        assert key_on(bo) == ROWS[2].key
        press(bo, "b", "")
        expect(bo.locator("#annotate")).to_contain_text("You flagged this pair.")
        press(bo, "b", "")
        expect(bo.locator("#label")).to_have_value(TRICKY)
        bo.keyboard.press("u")
        expect(bo.locator("#annotate .notice")).to_have_text("Undone.")
        assert label(1) is None and bo.title() == "Prompt Recovery"

        ada.keyboard.press("Shift+S")
        ada.keyboard.type("um it up")
        expect(ada.locator("#draft-status")).to_have_text("Draft kept")

    ada.keyboard.type(", then")
    ada.keyboard.press("Enter")
    expect(ada.get_by_role("alert")).to_contain_text("may not have been saved")
    with running_app(profile, port):
        expect(ada.locator("#draft-status")).to_have_text("Draft kept")
        ada.reload()
        ada.get_by_role("tab", name="Annotate").press("Enter")
        expect(ada.locator("#label")).to_have_value("Sum it up, then")


def test_from_a_file_to_a_clean_dataset(new_page, profile, database, tmp_path):
    table = pandas.DataFrame(
        {"id": ["007", "8", "9"], "before": ["river", "stone", "c"], "after": ["dry memo", TRICKY, ""]}
    )
    table.assign(gt_prompt=["Write a memo.", "", ""], rewrite_prompt="A guess.").to_excel(
        tmp_path / "March.xlsx", index=False
    )
    page = new_page()
    page.on("dialog", lambda dialog: dialog.accept())

    def choose_file():
        page.get_by_label("Choose a file").set_input_files(tmp_path / "March.xlsx")
        expect(page.locator(".preview")).to_contain_text("007")
        for role, column in (("original", "before"), ("rewritten", "after"), ("prompt", "gt_prompt")):
            expect(page.locator("#data")).to_contain_text("Choose the columns above")
            page.locator(f"#data select[name={role}]").select_option(column)
            expect(page.locator(".preview")).to_contain_text(f"← {column}")

    with running_app(profile, free_port()) as url:
        page.goto(url)
        open_tab(page, "Data")
        choose_file()
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.locator("#data")).to_contain_text("“March”: New pairs: 2. New labels: 1.")
        expect(page.locator(".remarks td")).to_have_text(["The rewrite is empty.", "4"])

        page.get_by_label("Guidelines").fill("Be brief.")
        page.get_by_role("button", name="Save settings").click()
        expect(page.locator("#data")).to_contain_text("It holds from everyone's next pair")
        open_tab(page, "Annotate")
        expect(page.locator("aside")).to_contain_text("Be brief.")
        page.keyboard.press("f")
        expect(page.locator("#annotate")).to_contain_text("Nothing is left")

        open_tab(page, "Browse")
        expect(page.locator(".stored tbody tr")).to_have_count(2)
        page.locator("#browse").get_by_label("Show").select_option("review")
        expect(page.locator(".stored tbody tr")).to_have_count(1)
        page.locator(".stored").get_by_role("button", name="Open").click()
        page.locator("dialog textarea").fill("=Sing it.")
        page.get_by_role("button", name="Save as the label").click()
        expect(page.locator("#browse")).to_contain_text("0 pairs")
        page.keyboard.press("Escape")

        open_tab(page, "Dashboard")
        expect(page.locator("#summary")).to_contain_text("2labelled, of 2")
        expect(page.locator("#progress-chart .point")).to_have_count(1)

        open_tab(page, "Data")
        page.get_by_label("File type").select_option("parquet")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        exported = pandas.read_parquet(download.value.path())
        assert list(zip(exported.id, exported.rewrite_prompt, strict=True)) == [
            ("007", "Write a memo."),
            ("8", "=Sing it."),
        ]

        choose_file()
        page.get_by_role("button", name="Only recover its prompts").click()
        with page.expect_download() as download:
            page.locator(".batches").get_by_role("link", name="JSON Lines").click()
        answers = [json.loads(line) for line in download.value.path().read_bytes().splitlines()]
        assert [(one["id"], "error" in one) for one in answers] == [("007", False), ("8", False), ("9", True)]

        page.locator(".imports").get_by_role("button", name="Undo").click()
        expect(page.locator("#data")).to_contain_text("Pairs removed: 1. 1 stay")

        open_tab(page, "Admin")
        page.locator("#team").get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Make my account").click()
        expect(page.locator("#account")).to_contain_text("· admin")
