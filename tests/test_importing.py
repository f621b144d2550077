"""Imports, their undoing, and near-duplicates."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_in_hub import Repository

from annotation import collection, duplicates, importing, labels, review
from annotation.desk import Desk
from annotation.importing import import_rows
from annotation.imports import undo_import
from annotation.people import owner
from recover import Candidate, InputError, Recovery
from recover.files.batch import run_batch
from recover.files.reader import Row
from recover.near_duplicates import group_near_duplicates
from recover.pairs import pair_key
from storage.database import Database


def add(database, into, *rows):
    return import_rows(database, [Row(n, "a", *row) for n, row in enumerate(rows, 1)], "ada", into)


def prompts(lines):
    return {line["rewritten_text"]: line["rewrite_prompt"] for line in lines}


def test_a_second_upload_adds_nothing_and_never_overrides_a_label(database, exported):
    labels.save_correction(database, "a", "b", "Mine.", owner(), None)
    rows = [("b", "Theirs."), ("c", "New."), ("d", None), ("d", None)]

    first, second = add(database, "default", *rows), add(database, "Default ", *rows)

    assert (first.pairs, first.labels, first.conflicts, first.repeated[0][0]) == (2, 1, [1], 4)
    assert (second.number, second.pairs, second.labels, second.conflicts, second.known) == (None, 0, 0, [], 4)
    assert prompts(lines := exported(database)) == {"b": "Mine.", "c": "New.", "d": None}
    assert lines[0]["prompt_recovery"]["pending_prompts"] == ["Theirs."]
    assert Desk(database, "ada", "default").standing()[0] == collection.Progress(open=1, review=1, labelled=1)


def test_an_import_names_each_bad_row_and_its_cause(run, tmp_path):
    (tmp_path / "a.csv").write_text("Original,Rewritten\na,b\nc,\nsame,same\n\nd,e,f\n")
    status, out, err = run("import", tmp_path / "a.csv")
    assert (status, "New pairs: 1." in out, "Skipped: 3." in out) == (0, True, True)
    for remark in ("Line 3: The rewrite is empty", "Line 4: The two texts are identical", "Line 6: This row has 3"):
        assert remark in err


def test_a_rewrite_alone_is_kept_and_pointed_out_among_pairs(database, exported):
    report = import_rows(database, [Row(1, "a", "b"), Row(2, "", "c", "Do.")], "ada")
    assert report.remarks == [(2, importing.NO_ORIGINAL)]
    assert [line["original_text"] for line in exported(database)] == ["a", ""]
    assert not import_rows(database, [Row(1, "", "d")], "ada").remarks


def test_an_import_that_fails_leaves_nothing(database, monkeypatch):
    monkeypatch.setattr(importing, "restate", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add(database, "new", ("b", "Do."))
    assert (labels.counts(database).pairs, collection.names(database)) == (0, [])


def test_a_collection_scopes_the_queue_exports_and_training(database, exported):
    add(database, "one", ("b", "Shared."), ("c", "First."), ("open one", None))
    add(database, "two", ("b", None), ("d", "Second."), ("open two", None))

    assert prompts(exported(database, "two")) == {"b": "Shared.", "d": "Second.", "open two": None}
    assert len(exported(database)) == 5
    assert [one.example.rewrite_prompt for one in labels.settled_labels(database, "one")] == ["Shared.", "First."]
    assert Desk(database, "ada", "two").resume().pair.rewritten_text == "open two"
    with pytest.raises(InputError, match="There are: 'one', 'two'"):
        exported(database, "three")


def test_undoing_an_import_keeps_what_people_did_since(database, exported):
    number = add(database, "one", ("b", None), ("c", "Imported."), ("d", None)).number
    labels.save_correction(database, "a", "b", "Mine.", owner(), None)
    Desk(database, "bo", "one").resume()

    undone = undo_import(database, number)

    assert (undone.pairs, undone.kept, prompts(exported(database))) == (2, 1, {"b": "Mine."})
    with pytest.raises(InputError, match="no import 1 to undo"):
        undo_import(database, number)


ROWS = st.lists(st.tuples(st.sampled_from("bcd"), st.sampled_from([None, "One.", "Two."])), min_size=1, max_size=4)
IMPORT = st.tuples(st.sampled_from(["x", "y"]), ROWS)


@given(IMPORT, IMPORT, st.booleans())
def test_after_an_undo_it_is_as_if_only_the_other_import_had_been_made(tmp_path_factory, exported, one, two, first):
    both, alone = (Database(tmp_path_factory.mktemp("undo")) for _ in range(2))
    numbers = [add(both, into, *rows).number for into, rows in (one, two)]
    if numbers[1] is None:
        return
    undo_import(both, numbers[0] if first else numbers[1])
    into, rows = two if first else one
    add(alone, into, *rows)

    def everything(database, scope):
        return {
            line["rewritten_text"]: about and {line["rewrite_prompt"], *about["pending_prompts"]}
            for line in exported(database, scope)
            for about in [line["prompt_recovery"]]
        }

    assert everything(both, into) == everything(both, None) == everything(alone, None)


def test_a_label_that_a_reviewer_withdrew_does_not_come_back_with_the_same_file(database, exported):
    add(database, "one", ("b", "Wrong."))
    review.reopen(database, pair_key("a", "b"), "ada")
    assert add(database, "one", ("b", "Wrong.")).number is None
    assert prompts(exported(database)) == {"b": None}


@pytest.mark.parametrize("name", ["answers.jsonl", "answers.csv", "joined.jsonl"])
def test_answers_of_batch_come_in_as_suggestions(database, run, tmp_path, name):
    rows = [Row(1, "a", "b", extra={"id": "007"}), Row(2, error="Broken.", extra={"id": "8"})]
    import_rows(database, rows, "ada")
    collection.configure(database, "default", blind_percent=0)
    answer = Recovery([Candidate("A guess.", 2.0, 0.5, ["model"])], "v1", [], pair_key("a", "b"))
    run_batch(rows, tmp_path / name, lambda _: [answer], "")
    if name == "joined.jsonl":
        (tmp_path / name).write_text(json.dumps({"original": "a", "rewrite": "b"} | answer.to_dict()))

    assert "Suggestions: 1." in run("import", tmp_path / name)[1]
    assert "Suggestions" not in run("import", tmp_path / name)[1]
    assert labels.counts(database).labelled == 0
    assert [one["prompt"] for one in Desk(database, "ada", "default").resume().candidates] == ["A guess."]


def test_a_dataset_is_read_by_name_and_its_text_stays_text(hub, run, database, exported):
    shards = {f"data/train-0000{n}-of-00002.csv": f"id,original,rewrite\n00{n},NA,null {n}\n".encode() for n in (0, 1)}
    hub.repositories["team/pairs"] = Repository(files=shards | {"data/test.jsonl": b"{}", "README.md": b""})

    assert "Choose with --part: 'test', 'train'" in run("import", "team/pairs")[2]
    assert "no file or open dataset 'team/other'" in run("import", "team/other")[2]
    assert run("import", "team/pairs", "--part", "train")[0] == 0
    assert [(line["id"], line["original_text"]) for line in exported(database)] == [("000", "NA"), ("001", "NA")]


def sentence(seed, words=40):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=draw.randint(2, 8))) for _ in range(words))


def grouped(pairs):
    return group_near_duplicates(pairs, pairs.__getitem__)


@pytest.mark.parametrize("words", [8, 40, 2000])
def test_near_duplicates_are_grouped_and_other_rewrites_of_one_original_are_not(words):
    original, rewrite = sentence(1, words), sentence(2, words)
    pairs = [
        (original, rewrite),
        (original, sentence(3, words)),
        (original.upper(), f"{rewrite}!"),
        (sentence(4, words), rewrite),
        (original, f"{original} ab"),
        (original, f"cd {original}"),
        (f"{original}.", rewrite.replace(" ", "\n")),
    ]
    assert grouped(pairs) == [0, None, 0, None, None, None, 0]


def test_a_crowd_of_near_duplicates_is_one_group():
    assert set(grouped([(f"{sentence(1)} {n}", f"{sentence(2)} {n}") for n in range(500)])) == {0}


def test_near_duplicates_are_shown_and_kept(database, run, tmp_path):
    lines = [{"id": f"row-{n}", "original": sentence(1), "rewrite": sentence(2) + "!" * n} for n in range(2)]
    (tmp_path / "a.json").write_text(json.dumps(lines))
    assert "2 of its pairs have a near-duplicate" in run("import", tmp_path / "a.json")[2]
    assert "row-1" in run("duplicates")[1] and labels.counts(database).pairs == 2

    review.delete_pair(database, pair_key(sentence(1), sentence(2)))
    assert duplicates.groups(database, "default") == []
