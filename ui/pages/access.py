"""Who is asking: someone who has signed in; the owner, while there are no accounts; or a visitor."""

import ipaddress
import os
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from annotation import host, people
from annotation.people import Person
from recover import RecoveryError
from storage.database import Database
from ui.pages.rate_limit import RateLimits

COOKIE = "prompt_recovery"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


class NotAllowed(RecoveryError):
    def __init__(self, role: str) -> None:
        super().__init__(f"This needs the role {role}. Sign in with an account that has it.")


def is_loopback(name: str | None) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address((name or "").strip("[]")).is_loopback
    except ValueError:
        return False


def is_from_another_site(request: Any) -> bool:
    """A browser relays other sites' requests with its user's cookie, and from its user's address."""
    headers = request.headers
    own = (
        headers.get("host"),
        headers.get("x-forwarded-host"),
        *os.environ.get("SPACE_HOST", "").replace(",", " ").split(),
    )
    return "origin" in headers and headers["origin"].partition("://")[2] not in own


def token_of(request: Any) -> str | None:
    return cookie_parser(request.headers.get("cookie", "")).get(COOKIE)


def hub_name(request: Any) -> str | None:
    """Who has signed in with Hugging Face, from the cookie that Gradio signs."""
    if not host.has_hub_sign_in() or is_from_another_site(request):
        return None
    signed_in = request.session.get("oauth_info") or {}
    return signed_in["userinfo"]["preferred_username"] if signed_in.get("expires_at", 0) > time.time() else None


@dataclass(frozen=True)
class Access:
    database: Database
    private: bool
    """The server listens on a loopback address only."""
    limits: RateLimits = field(default_factory=RateLimits)

    def person(self, request: Any) -> Person | None:
        if is_from_another_site(request):
            return None
        if host.on_space():
            return people.identify_hub_user(self.database, name) if (name := hub_name(request)) else None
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
