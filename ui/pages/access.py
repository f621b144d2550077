"""Who is asking: someone who has signed in; the owner, while there are no accounts; or a visitor."""

import ipaddress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from annotation import people
from annotation.people import Person
from recover import RecoveryError
from storage.database import Database

COOKIE = "prompt_recovery"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


class NotAllowed(RecoveryError):
    def __init__(self, role: str) -> None:
        super().__init__(f"This needs the role {role}. Sign in with an account that has it.")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return False


def is_from_another_site(request: Any) -> bool:
    """A browser relays other sites' requests with its user's cookie, and from its user's address."""
    headers = request.headers
    own = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" in headers and headers["origin"].partition("://")[2] not in own


def token_of(request: Any) -> str | None:
    return cookie_parser(request.headers.get("cookie", "")).get(COOKIE)


@dataclass(frozen=True)
class Access:
    database: Database
    private: bool
    """The server listens on a loopback address only."""

    def person(self, request: Any) -> Person | None:
        if is_from_another_site(request):
            return None
        headers = request.headers
        is_local = (
            self.private
            and not any(name in headers for name in _PROXY_HEADERS)
            and is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname)
        )
        return people.identify(self.database, token_of(request), is_local)

    def may(self, request: Any, role: str) -> bool:
        return bool((person := self.person(request)) and person.may(role))

    def require(self, request: Any, role: str) -> Person:
        if not (person := self.person(request)) or not person.may(role):
            raise NotAllowed(role)
        return person
