import json
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from annotation import labels
from annotation.transfer import export_pairs, import_rows
from recover import Candidate, Example, InputError, Recovery
from recover.files.reader import Row, read_rows
from storage import StorageError
from storage.database import Database
from storage.tables import Answer, Table

SHOWN = Recovery([Candidate("Rewrite this as a ballad.", 9.5, 0.7, ["prompt bank"])], "v1", [])


def exported(database):
    export_pairs(database, database.folder / "out.jsonl")
    return [json.loads(line) for line in (database.folder / "out.jsonl").read_bytes().splitlines()]


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []


def test_a_database_from_a_newer_release_is_refused(database):
    with sqlite3.connect(database.path) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer release"):
        Database(database.folder)


@pytest.mark.parametrize(
    ("prompt", "kind"),
    [("Rewrite this as a ballad. ", "accepted"), ("Rewrite this as a sad ballad.", "edited"), ("Sing it.", "typed")],
)
def test_a_correction_is_stored_with_what_was_shown(database, prompt, kind):
    labels.save_correction(database, "a", "b", prompt, "ada", SHOWN)

    with Database(database.folder).read() as session:
        answer = session.scalars(select(Answer)).one()
    assert (answer.author, answer.status, answer.kind, answer.model_version) == ("ada", "approved", kind, "v1")
    assert answer.candidates == SHOWN.to_dict()["candidates"]


def test_the_latest_correction_settles_a_pair_and_history_stays(database):
    for prompt in ("First.", "Second.", "Second."):
        labels.save_correction(database, "a\nb", "c", prompt, "ada", None)

    assert labels.saved_prompt(database, " a\r\nb", "c\n") == "Second."
    assert labels.last_answer_id(database) == 2


def test_an_empty_correction_saves_nothing(database):
    with pytest.raises(InputError, match="prompt is empty"):
        labels.save_correction(database, "a", "b", " ", "ada", None)
    assert labels.counts(database).pairs == 0


def test_simultaneous_saves_are_all_kept(database):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: labels.save_correction(database, "a", f"b{n % 5}", f"Do {n}.", "ada", None), range(40)))
    assert (labels.counts(database).pairs, labels.last_answer_id(database)) == (5, 40)


def test_an_import_adds_nothing_twice_and_never_overrides_a_label(database, add_labels):
    labels.save_correction(database, "a", "b", "Mine.", "ada", None)
    rows = [Example("a", "b", "Theirs."), Example("a", "c", "New."), Example("a", "d", None)]

    first, second = add_labels(rows), add_labels(rows)

    assert (first.pairs, first.labels, first.conflicts) == (2, 1, [1])
    assert (second.pairs, second.labels, second.conflicts, second.known) == (0, 0, [], 3)
    lines = exported(database)
    assert [line["rewrite_prompt"] for line in lines] == ["Mine.", "New.", None]
    assert lines[0]["prompt_recovery"]["pending_prompts"] == ["Theirs."]


def test_an_accepted_suggestion_stays_one_through_an_export(database, tmp_path):
    labels.save_correction(database, "a", "b", SHOWN.rewrite_prompt, "ada", SHOWN)
    exported(database)
    elsewhere = Database(tmp_path / "elsewhere")
    import_rows(elsewhere, read_rows(database.folder / "out.jsonl"), "ada")
    assert [label.kind for label in labels.settled_labels(elsewhere)] == ["accepted"]


def test_other_columns_come_back_without_displacing_the_label(database):
    import_rows(
        database, [Row(1, "a", "b", "True.", {"id": "007", "rewrite_prompt": "Guess.", "odd": "\ud83d"})], "ada"
    )
    (line,) = exported(database)
    assert [line[name] for name in ("id", "rewrite_prompt", "imported rewrite_prompt", "odd")] == [
        "007",
        "True.",
        "Guess.",
        "\ud83d",
    ]


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


@given(st.lists(st.tuples(TEXT, TEXT, st.none() | TEXT.map(lambda text: f"<{text}>")), min_size=1, max_size=5))
def test_an_export_imports_to_the_same_pairs_and_prompts(triples):
    rows = [Row(n, f"{a}original {n}{b}", f"{b}rewrite{a}", prompt) for n, (a, b, prompt) in enumerate(triples)]
    with tempfile.TemporaryDirectory() as folder:
        first, second = Database(Path(folder, "first")), Database(Path(folder, "second"))
        import_rows(first, rows, "ada")
        exported(first)
        import_rows(second, read_rows(first.folder / "out.jsonl"), "ada")
        again = [(line["original_text"], line["rewritten_text"], line["rewrite_prompt"]) for line in exported(second)]
    assert again == [(row.original, row.rewritten, row.prompt) for row in rows]
