"""The Admin tab's people and their roles."""

from annotation import erasure, host, people
from annotation.people import ADMIN, ANNOTATOR, ROLES
from ui.pages.markup import Html, heading, join, message, table, tag
from ui.screens import widgets
from ui.screens.account import password_input
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button, labelled, select
from ui.wording import ERASING

screen = Screen("team")

_ROLES = "An annotator answers and browses. A reviewer also settles, deletes and exports. An admin does everything."
_REACH = " Colleagues reach the app when it is started with --host 0.0.0.0."
_ON_A_SPACE = " Add people by their Hugging Face user name."
_ALONE = "You work alone, with no sign-in. To bring colleagues, first make your own account."


@screen.call(ADMIN)
def load(caller: Caller) -> Html:
    return _draw(caller)


@screen.call(ADMIN)
def add(caller: Caller, name: str, password: str = "", role: str = ADMIN) -> Reply | Html:
    first = _is_alone(caller)
    people.add(caller.database, name, role, None if host.on_space() else password)
    if first:
        return Reply(token=people.sign_in(caller.database, name, password))
    return _draw(caller, f"{name.strip()} can sign in now.")


@screen.call(ADMIN)
def set_role(caller: Caller, name: str, role: str) -> Html:
    people.set_role(caller.database, name, role)
    return _draw(caller, f"{name} has the role {role}.")


@screen.call(ADMIN)
def set_password(caller: Caller, name: str, password: str) -> Reply | Html:
    people.set_password(caller.database, name, password)
    if name == caller.person.name:
        return Reply(token=people.sign_in(caller.database, name, password))
    return _draw(caller, f"{name} has a new password.")


@screen.call(ADMIN)
def remove(caller: Caller, name: str) -> Reply | Html:
    people.remove(caller.database, name)
    return Reply(token="") if name == caller.person.name else _draw(caller, f"{name} is removed. Their answers stay.")


@screen.call(ADMIN)
def erase(caller: Caller, name: str) -> Html:
    return join([widgets.erased(erasure.erase_person(caller.database, name)), _draw(caller)])


def _is_alone(caller: Caller) -> bool:
    return not host.on_space() and not people.has_passwords(caller.database)


def _draw(caller: Caller, done: str | None = None) -> Html:
    everyone = people.everyone(caller.database)
    rows = (
        [
            one.name,
            widgets.form(
                widgets.hidden("name", one.name),
                select("role", ROLES, one.role, data_change="set_role", aria_label=f"Role of {one.name}"),
            ),
            tag(
                "span",
                button("Remove", "remove", confirm=f"Remove {one.name}'s account?", name=one.name),
                class_="actions",
            ),
        ]
        for one in everyone
    )
    alone, by_hub = _is_alone(caller), host.on_space()
    adding = widgets.row(
        labelled("Name", widgets.text_input("name", caller.person.name if alone else "")),
        None if by_hub else password_input("Password", "password", new=True),
        None if alone else labelled("Role", select("role", ROLES, ANNOTATOR)),
        button("Make my account" if alone else "Add person", "add", primary=True),
        None if alone or by_hub else button("Reset their password", "set_password"),
        None if alone else button("Erase their data", "erase", confirm=ERASING),
    )
    return join(
        [
            heading("People", _ALONE if alone else _ROLES + (_ON_A_SPACE if by_hub else _REACH)),
            table(["Name", "Role", ""], rows, "people") if everyone else None,
            widgets.form(adding),
            message(done, "success") if done else None,
        ]
    )
