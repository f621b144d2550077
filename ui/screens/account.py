"""Signing in and out, under the page's title."""

from annotation import host, people
from annotation.people import ANNOTATOR
from ui.pages.markup import Html, hint, tag
from ui.screens import widgets
from ui.screens.calls import ANYONE, Caller, Reply, Screen
from ui.screens.widgets import button, labelled, text_input

screen = Screen("account")


def password_input(label: str, name: str, new: bool) -> Html:
    return labelled(label, text_input(name, "", "password", autocomplete="new-password" if new else "current-password"))


@screen.call(ANYONE)
def load(caller: Caller) -> Html:
    if host.on_space():
        role = caller.signed_in.role if caller.signed_in else "visitor"
        return hint(f"{caller.hub_name} · {role}") if caller.hub_name else Html()
    if not people.has_passwords(caller.database):
        return Html()
    if not (person := caller.signed_in):
        fields = widgets.row(
            labelled("Name", text_input("name", autocomplete="username")),
            password_input("Password", "password", new=False),
            button("Sign in", "sign_in", primary=True),
        )
        return tag("details", tag("summary", "Sign in to annotate"), tag("form", fields))
    changing = widgets.row(
        password_input("Current password", "password", new=False),
        password_input("New password", "new", new=True),
        button("Change password", "change_password", primary=True),
        button("Sign out", "sign_out"),
    )
    signed = tag("summary", f"{person.name} · {person.role}")
    return tag("details", signed, tag("form", changing), hint("A new password signs you out in other browsers."))


@screen.call(ANYONE)
def sign_in(caller: Caller, name: str, password: str) -> Reply:
    return Reply(token=people.sign_in(caller.database, name, password))


@screen.call(ANYONE)
def sign_out(caller: Caller) -> Reply:
    people.sign_out(caller.database, caller.token or "")
    return Reply(token="")


@screen.call(ANNOTATOR)
def change_password(caller: Caller, password: str, new: str) -> Reply:
    people.sign_in(caller.database, caller.person.name, password)
    people.set_password(caller.database, caller.person.name, new)
    return sign_in(caller, caller.person.name, new)
