"""Who is asking. The owner is a browser or script on the app's own machine; everyone else is a visitor."""

import ipaddress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from recover import RecoveryError

_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
OWNER_ONLY = "Only the owner can do this, from the machine that runs the app, while it listens there alone."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    private: bool
    """The server listens on a loopback address only."""

    def is_owner(self, request: Any) -> bool:
        """The Host and Origin checks keep out other sites' pages, which a browser on this machine would relay."""
        headers = request.headers
        host = headers.get("host", "")
        return (
            self.private
            and not any(name in headers for name in _PROXY_HEADERS)
            and is_loopback(urlsplit(f"//{host}").hostname)
            and headers.get("origin") in (None, f"http://{host}")
        )

    def require_owner(self, request: Any) -> None:
        if not self.is_owner(request):
            raise RecoveryError(OWNER_ONLY)
