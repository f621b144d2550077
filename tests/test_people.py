import pytest

from annotation import people
from annotation.people import ADMIN, ANNOTATOR, Person
from recover import InputError

PASSWORD = "correct horse"


@pytest.fixture(autouse=True)
def forget_failures():
    yield
    people._failures.clear()


def test_the_owner_needs_no_account_until_there_is_one(database):
    assert (people.identify(database, None, True), people.identify(database, None, False)) == (people.owner(), None)
    people.add(database, "Ada", ADMIN, PASSWORD)
    assert people.identify(database, "guessed", True) is None

    token = people.sign_in(database, " ada", PASSWORD)

    assert people.identify(database, token, False) == Person("Ada", ADMIN)
    stored = b"".join(path.read_bytes() for path in database.folder.glob("*.db*"))
    assert PASSWORD.encode() not in stored and token.encode() not in stored


@pytest.mark.parametrize(
    "end",
    [
        lambda database, token: people.sign_out(database, token),
        lambda database, token: people.set_password(database, "bo", "another horse"),
        lambda database, token: people.remove(database, "bo"),
    ],
)
def test_a_sign_in_ends(database, end):
    people.add(database, "ada", ADMIN, PASSWORD)
    people.add(database, "bo", ANNOTATOR, PASSWORD)
    end(database, token := people.sign_in(database, "bo", PASSWORD))
    assert people.identify(database, token, True) is None


def test_a_team_always_has_an_admin(database):
    with pytest.raises(InputError, match="needs an admin"):
        people.add(database, "bo", ANNOTATOR, PASSWORD)
    people.add(database, "ada", ADMIN, PASSWORD)
    people.add(database, "bo", ANNOTATOR, PASSWORD)
    for change in (lambda: people.remove(database, "ada"), lambda: people.set_role(database, "ada", ANNOTATOR)):
        with pytest.raises(InputError, match="needs an admin"):
            change()
    assert people.everyone(database) == [Person("ada", ADMIN), Person("bo", ANNOTATOR)]


def test_guessing_is_slowed(database):
    people.add(database, "ada", ADMIN, PASSWORD)
    for _ in range(5):
        with pytest.raises(InputError, match="is wrong"):
            people.sign_in(database, "ada", "guess")
    with pytest.raises(InputError, match="Too many"):
        people.sign_in(database, "ada", PASSWORD)


def test_accounts_by_command(database, run, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda *_: PASSWORD)
    run("people", "ada")
    run("people", "bo")
    assert run("people", "BO", "--role", "reviewer")[1].split()[2:] == ["ada", "admin", "bo", "reviewer"]
    assert people.identify(database, people.sign_in(database, "bo", PASSWORD), False).role == "reviewer"
