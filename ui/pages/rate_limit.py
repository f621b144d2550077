"""How often one visitor may ask."""

import ipaddress
from typing import Any

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from recover import RecoveryError
from recover.case import MOST_PAIRS_READ

RECOVERING, SUGGESTING, SIGNING_IN = "recovering", "suggesting", "signing in"
LIMITS = {RECOVERING: "20/minute", SUGGESTING: "30/hour", SIGNING_IN: "60/minute"}
_ONE_HOUSEHOLD = 64


def visitor_of(request: Any) -> str:
    """The nearest public address. Whatever comes before it in X-Forwarded-For, the visitor may have written."""
    forwarded = ",".join(getattr(request, "request", request).headers.getlist("x-forwarded-for"))
    chain = [one.strip() for one in (*forwarded.split(","), request.client.host) if one.strip()]
    for hop in reversed(chain):
        try:
            address = ipaddress.ip_address(hop)
        except ValueError:
            continue
        if address.is_global:
            return hop if address.version == 4 else str(ipaddress.ip_network((hop, _ONE_HOUSEHOLD), strict=False))
    return request.client.host


class RateLimits:
    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def count(self, request: Any, action: str, pairs: int = 1) -> None:
        if not self._limiter.hit(
            parse(limit := LIMITS[action]), action, visitor_of(request), cost=min(pairs, MOST_PAIRS_READ)
        ):
            raise RecoveryError(f"A visitor's limit for {action} is {limit.replace('/', ' in one ')}. Wait a little.")
