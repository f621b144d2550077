import io

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_in_hub import Repository

from annotation import labels
from annotation.exporting import export_pairs
from annotation.importing import import_rows
from annotation.people import owner
from recover import Candidate, InputError, Recovery
from recover.files.reader import Row, read_rows
from storage.database import Database

SHOWN = Recovery([Candidate(p, 9.5, 0.7, ["prompt bank"]) for p in ("Make it a ballad.", "Write a memo.")], "v1", [])
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
START = st.sampled_from(["", "=", "- ", "'", "'=", " +", "\t", "@", "\ufeff", '"']) | TEXT
OPENERS = {
    ".jsonl": lambda path: pandas.read_json(path, lines=True, dtype=False),
    ".parquet": pandas.read_parquet,
    ".csv": lambda path: pandas.read_csv(path, dtype=str),
    ".xlsx": lambda path: pandas.read_excel(path, dtype=str, engine="openpyxl"),
}


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".csv"])
@given(st.lists(st.tuples(START, TEXT, st.none() | TEXT.map(lambda text: f"<{text}>")), min_size=1, max_size=5))
def test_an_export_imports_to_the_same_pairs_and_prompts(tmp_path_factory, exported, suffix, triples):
    rows = [Row(n, f"{a}original {n}{b}", f"{b}rewrite{a}", prompt) for n, (a, b, prompt) in enumerate(triples)]
    first, second = (Database(tmp_path_factory.mktemp("export")) for _ in range(2))
    import_rows(first, rows, "ada")
    export_pairs(first, out := first.folder / f"out{suffix}")
    import_rows(second, read_rows(out, with_answers=True), "ada")
    again = [(line["original_text"], line["rewritten_text"], line["rewrite_prompt"]) for line in exported(second)]
    assert again == [(row.original, row.rewritten, row.prompt) for row in rows]


@pytest.mark.parametrize("suffix", OPENERS)
def test_commas_a_lone_surrogate_and_awkward_columns_spoil_no_export(database, tmp_path, suffix):
    odd = {"rewrite_prompt": "Guess.", "gt_prompt": "x", "expected_scs": 0.5, "odd": "\ud83d", "mixed": [1]}
    rows = [Row(1, 'a, "b";\nc', "d", "True, surely.", {"id": "007"} | odd), Row(2, "e", "f", None, {"mixed": 2**70})]
    import_rows(database, rows, "ada")
    labels.save_correction(database, "g", "h", SHOWN.rewrite_prompt, owner(), SHOWN)

    export_pairs(database, out := tmp_path / f"out{suffix}")

    if suffix != ".jsonl":
        first = OPENERS[suffix](out).iloc[0]
        assert (first["id"], first["original_text"], first["odd"]) == ("007", 'a, "b";\nc', "\\ud83d")
        assert (first["rewrite_prompt"], first["imported rewrite_prompt"]) == ("True, surely.", "Guess.")
    import_rows(elsewhere := Database(tmp_path / "elsewhere"), read_rows(out, with_answers=True), "ada")
    again = [(label.example.rewrite_prompt, label.kind) for label in labels.settled_labels(elsewhere)]
    assert again == [("True, surely.", "imported"), (SHOWN.rewrite_prompt, "accepted")]
    assert import_rows(database, read_rows(out), "ada").number is None


def test_a_spreadsheet_runs_nothing(database, tmp_path):
    import_rows(database, [Row(1, "=1+1", "- one\n- two", "@me", {"=name": " =2", "id": "-1"})], "ada")
    export_pairs(database, tmp_path / "out.csv")
    export_pairs(database, tmp_path / "out.xlsx")

    table = OPENERS[".csv"](tmp_path / "out.csv")
    assert list(table.iloc[0])[:5] == ["' =2", "-1", "'=1+1", "'- one\n- two", "'@me"] and "'=name" in table
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s"} and "=1+1" in [cell.value for cell in cells]


def test_a_text_too_long_for_a_cell_is_not_cut(database, tmp_path):
    import_rows(database, [Row(1, "a" * 40_000, "b")], "ada")
    with pytest.raises(InputError, match="'original_text' of row 1 does not fit"):
        export_pairs(database, tmp_path / "out.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize("suffix", OPENERS)
def test_the_trl_layouts_open_with_pandas(database, tmp_path, suffix):
    import_rows(database, [Row(1, "open", "pair")], "ada")
    labels.save_correction(database, "a", "b", "Rewrite this as a ballad.", owner(), SHOWN)

    def rows(layout):
        export_pairs(database, tmp_path / f"out{suffix}", layout=layout)
        return OPENERS[suffix](tmp_path / f"out{suffix}").to_dict("records")

    asked, answer = "Original: a\n\nRewrite: b\n\nInstruction:", " Rewrite this as a ballad."
    assert rows("prompt-completion") == [{"prompt": asked, "completion": answer}]
    assert rows("preference") == [{"prompt": asked, "chosen": answer, "rejected": " Write a memo."}]
    assert len(rows("pairs")) == 2


def test_a_hub_dataset_is_private_unless_asked_otherwise(hub, run, database):
    labels.save_correction(database, "a", "b", "Secret.", owner(), None)
    hub.repositories["team/open"] = Repository(private=False)

    assert run("export", "team/labels", "--hub")[0] == 0
    made = hub.repositories["team/labels"]
    assert (
        made.private
        and pandas.read_parquet(io.BytesIO(made.files["data/train.parquet"])).rewrite_prompt[0] == "Secret."
    )
    assert "Already known: 1." in run("import", "team/labels")[1]

    assert "exists and is public" in run("export", "team/open", "--hub")[2] and not hub.repositories["team/open"].files
    assert run("export", "team/open", "--hub", "--public")[0] == 0 and hub.repositories["team/open"].files
