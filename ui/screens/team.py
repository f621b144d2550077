"""The Admin tab's people and their roles."""

from annotation import people
from annotation.people import ADMIN, ANNOTATOR, ROLES
from ui.pages.markup import Html, heading, join, message, table, tag
from ui.screens import widgets
from ui.screens.account import password_input
from ui.screens.calls import Caller, Reply, Screen
from ui.screens.widgets import button, labelled, select

screen = Screen("team")

_ROLES = (
    "An annotator answers and browses. A reviewer also settles, deletes and exports. An admin does everything. "
    "Colleagues reach the app when it is started with --host 0.0.0.0."
)
_ALONE = "You work alone, with no sign-in. To bring colleagues, first make your own account."


@screen.call(ADMIN)
def load(caller: Caller) -> Html:
    return _draw(caller)


@screen.call(ADMIN)
def add(caller: Caller, name: str, password: str, role: str = ADMIN) -> Reply | Html:
    first = not people.everyone(caller.database)
    people.add(caller.database, name, role, password)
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
    adding = widgets.row(
        labelled("Name", widgets.text_input("name", "" if everyone else caller.person.name)),
        password_input("Password", "password", new=True),
        labelled("Role", select("role", ROLES, ANNOTATOR)) if everyone else None,
        button("Add person" if everyone else "Make my account", "add", primary=True),
        button("Reset their password", "set_password") if everyone else None,
    )
    return join(
        [
            heading("People", _ROLES if everyone else _ALONE),
            table(["Name", "Role", ""], rows, "people") if everyone else None,
            widgets.form(adding),
            message(done, "success") if done else None,
        ]
    )
