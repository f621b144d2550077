import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toy
from typer.main import get_command

from annotation import labels
from annotation.people import owner
from recover.evaluation.statistics import estimate
from recover.training.stage1 import stage1_split
from ui.cli import app

COMMANDS = get_command(app).commands


@pytest.fixture
def tiny(profile, monkeypatch):
    monkeypatch.setenv("PROMPT_RECOVERY_PROFILE", profile.source)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help_and_docs(name):
    manual = (Path(__file__).parents[1] / "docs" / "commands.md").read_text()
    assert COMMANDS[name].help and f"`{name}" in manual
    for parameter in COMMANDS[name].params:
        assert parameter.help
        assert all(option in manual for option in parameter.opts if option.startswith("--"))


def test_help_import_and_export_load_no_model(tmp_path):
    rows = toy.write_rows(tmp_path / "rows.jsonl", toy.team_rows()[:3])
    script = "import sys; sys.modules.update(torch=None, gradio=None); from ui.cli import main; main()"
    for arguments in (["--help"], ["import", rows], ["export", tmp_path / "out.jsonl"]):
        subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 3


def test_recover_shows_users_text_as_text(tiny, run, database):
    labels.save_correction(database, "river", "- dry memo", "[bold]Do\x1b[2J", owner(), None)
    status, out, _ = run("recover", "--", "river", "- dry memo")
    assert status == 0 and "[bold]Do" in out and "\x1b" not in out and "Expected SCS" in out


def test_batch_goes_on_past_a_bad_row(tiny, run, tmp_path):
    (tmp_path / "in.csv").write_text("id,original_text,rewritten_text\n-1,same,same\n9,river,river dry memo\n")

    status, out, err = run("batch", tmp_path / "in.csv", "--out", tmp_path / "out.csv")

    assert (status, "1 answered, 1 failed" in out, "Line 2: The two texts are identical" in err) == (0, True, True)
    assert (tmp_path / "out.csv").read_text().splitlines()[:2] == ["id,rewrite_prompt", "-1,Rewrite this text."]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recover", "a", "a"], "identical"),
        (["recover", "a", "b", "--profile", "huge"], "no profile 'huge'"),
        (["batch", "in.jsonl", "--out", "in.jsonl"], "overwrite the input"),
        (["batch", "in.jsonl", "--out", "out.xls"], ".jsonl or a .csv"),
        (["batch", "in.jsonl", "--out", "missing/out.csv"], "existing folder"),
        (["evaluate", "in.jsonl"], "no row with a true prompt"),
        (["export", "out.xls"], ".jsonl"),
        (["export", "out.csv", "--layout", "wide"], "no layout 'wide'"),
        (["import", "missing.csv"], "no file 'missing.csv'"),
        (["imports", "--undo", "9"], "no import 9"),
        (["collections", "--overlap", "2"], "Name the collection"),
        (["collections", "default", "--overlap", "0"], "from 1 to 10"),
        (["retrain", "--collection", "nope"], "no collection 'nope'"),
        (["synthesize", "in.jsonl"], "not written by"),
        (["train", "--out", "."], "not a model version"),
        (["versions", "--serve", "nope"], "no version 'nope'"),
    ],
)
def test_a_job_not_done_exits_with_its_cause(tiny, run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    content = '{"original_text": "a", "rewritten_text": "b"}\n{"original_text": "a", "rewritten_text": "c"}'
    Path("in.jsonl").write_text(content)
    status, _, err = run(*arguments)
    assert status != 0 and cause in err
    assert Path("in.jsonl").read_text() == content


def test_evaluate_looks_nothing_up_and_counts_trained_rows_apart(tiny, run, profile, tmp_path):
    file = toy.write_rows(tmp_path / "rows.jsonl", toy.team_rows(1)[:8] + stage1_split(profile).train[:5])
    before = json.loads(run("evaluate", file, "--json")[1])["groups"]
    run("import", file)

    assert json.loads(run("evaluate", file, "--json")[1])["groups"] == before
    assert {name: group["rows"] for name, group in before.items()} == {
        "all": 8,
        "no preamble": 8,
        "seen in training": 5,
    }
    assert before["all"]["scs"]["mean"] < 0.7 < before["seen in training"]["scs"]["mean"]
    assert "Best constant" in run("evaluate", file)[1]


def test_the_interval_is_the_textbook_one_and_repeats_do_not_narrow_it():
    values = np.array([0.2, 0.4, 0.6, 0.8])
    once = estimate(values, list("abcd"))
    assert (once.mean, once.margin) == pytest.approx((0.5, 3.1824 * values.std(ddof=1) / 2), abs=1e-4)
    assert estimate(np.tile(values, 9), list("abcd") * 9).margin == pytest.approx(once.margin)
