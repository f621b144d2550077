from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from annotation import labels
from annotation.people import ADMIN, Person
from recover import Candidate, InputError, Recovery
from storage.database import Database
from storage.tables import Answer

ADA = Person("ada", ADMIN)
SHOWN = Recovery([Candidate("Rewrite this as a ballad.", 9.5, 0.7, ["prompt bank"])], "v1", [])


@pytest.mark.parametrize(
    ("prompt", "kind"),
    [("Rewrite this as a ballad. ", "accepted"), ("Rewrite this as a sad ballad.", "edited"), ("Sing it.", "typed")],
)
def test_a_correction_is_stored_with_what_was_shown(database, prompt, kind):
    labels.save_correction(database, "a", "b", prompt, ADA, SHOWN)

    with Database(database.folder).read() as session:
        answer = session.scalars(select(Answer)).one()
    assert (answer.author, answer.status, answer.kind, answer.model_version) == ("ada", "approved", kind, "v1")
    assert answer.candidates == SHOWN.to_dict()["candidates"]


def test_the_latest_correction_settles_a_pair_and_history_stays(database):
    for prompt in ("First.", "Second.", "Second."):
        labels.save_correction(database, "a\nb", "c", prompt, ADA, None)

    assert labels.saved_prompt(database, " a\r\nb", "c\n") == "Second."
    assert labels.last_answer_id(database) == 2


def test_an_empty_correction_saves_nothing(database):
    with pytest.raises(InputError, match="prompt is empty"):
        labels.save_correction(database, "a", "b", " ", ADA, None)
    assert labels.counts(database).pairs == 0


def test_simultaneous_saves_are_all_kept(database):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: labels.save_correction(database, "a", f"b{n % 5}", f"Do {n}.", ADA, None), range(40)))
    assert (labels.counts(database).pairs, labels.last_answer_id(database)) == (5, 40)
