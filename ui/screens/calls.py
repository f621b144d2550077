"""How a screen declares what its buttons call, and the routes that serve those calls. Every call names its role."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from annotation import collection, people, uploads
from annotation.people import ADMIN, Person
from annotation.service import Service
from annotation.versions import MAX_VERSION_BYTES
from recover import InputError
from recover.files.formats import MAX_FILE_BYTES
from storage.database import Database
from ui.pages.access import COOKIE, Access, NotAllowed, hub_name, is_from_another_site, token_of
from ui.pages.markup import USER_ERRORS, Html
from ui.pages.rate_limit import SIGNING_IN

ANYONE = "anyone"
_LONGEST_CALL_BYTES = 500_000


@dataclass(frozen=True)
class Caller:
    service: Service
    signed_in: Person | None
    token: str | None
    hub_name: str | None

    @property
    def database(self) -> Database:
        return self.service.database

    @property
    def person(self) -> Person:
        if not self.signed_in:
            raise NotAllowed(people.ANNOTATOR)
        return self.signed_in

    def collections(self, wanted: str) -> tuple[str | None, list[str]]:
        """The one that the browser remembers or else the newest, and all of them."""
        names = collection.names(self.database)
        return wanted if wanted in names else next(reversed(names), None), names


@dataclass(frozen=True)
class Reply:
    html: str | None = None
    collection: str | None = None
    """For the browser to remember."""
    changed: bool = False
    """Other screens should load again."""
    token: str | None = None
    """Signs in, or if empty, out."""


@dataclass(frozen=True)
class Call:
    role: str
    handler: Callable[..., Reply | Html]
    parameters: Sequence[str]


class Screen:
    def __init__(self, name: str) -> None:
        self.name = name
        self.calls: dict[str, Call] = {}

    def call(self, role: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """The handler takes a `Caller`, and then fields by name, or all of them as `form`. `load` draws at first."""

        def register(handler: Callable[..., Any]) -> Callable[..., Any]:
            checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(handler)
            _, *parameters = inspect.signature(handler).parameters
            self.calls[handler.__name__] = Call(role, checked, parameters)
            return handler

        return register


def _json(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(content), status, {"Cache-Control": "no-store"}, "application/json")


def _refusal(error: Exception) -> Response:
    return _json({"error": str(error)}, 403 if isinstance(error, NotAllowed) else 400)


def _respond(service: Service, access: Access, call: Call, request: Request, body: bytes) -> Response:
    if is_from_another_site(request):
        raise NotAllowed(people.ANNOTATOR)
    person = access.person(request) if call.role == ANYONE else access.require(request, call.role)
    if call.handler.__name__ == "sign_in":
        access.limits.count(request, SIGNING_IN)
    try:
        fields = dict(json.loads(body))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("The request is not a JSON object.") from error
    fields["form"] = dict(fields)
    arguments = {name: fields[name] for name in call.parameters if name in fields}
    try:
        reply = call.handler(Caller(service, person, token_of(request), hub_name(request)), **arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"The field “{first['loc'][-1]}” cannot be used: {first['msg']}.") from error
    reply = reply if isinstance(reply, Reply) else Reply(reply)
    reload = reply.token is not None
    response = _json({"html": reply.html, "collection": reply.collection, "changed": reply.changed, "reload": reload})
    if reply.token is not None:
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        seconds = int(people.SIGN_IN_LASTS.total_seconds()) if reply.token else 0
        response.set_cookie(COOKIE, reply.token, seconds, secure=secure, httponly=True, samesite="lax")
    return response


def screen_routes(service: Service, access: Access, screens: Sequence[Screen]) -> list[Route]:
    def route(path: str, call: Call) -> Route:
        async def endpoint(request: Request) -> Response:
            body = b""
            try:
                async for chunk in request.stream():
                    if len(body := body + chunk) > _LONGEST_CALL_BYTES:
                        raise InputError(f"The request is larger than the limit of {_LONGEST_CALL_BYTES // 1000} kB.")
                return await run_in_threadpool(_respond, service, access, call, request, body)
            except USER_ERRORS as error:
                return _refusal(error)

        return Route(path, endpoint, methods=["POST"])

    async def upload(request: Request) -> Response:
        try:
            await run_in_threadpool(access.require, request, ADMIN)
            token, path = uploads.new_upload(service.database, request.query_params.get("name", ""))
            await _receive(request, path)
        except USER_ERRORS as error:
            return _refusal(error)
        return _json({"upload": token})

    calls = [route(f"/work/{one.name}/{name}", call) for one in screens for name, call in one.calls.items()]
    return [*calls, Route("/work/upload", upload, methods=["POST"])]


def upload_limit(name: str) -> int:
    return MAX_VERSION_BYTES if name.lower().endswith(".zip") else MAX_FILE_BYTES


async def _receive(request: Request, path: Path) -> None:
    limit = upload_limit(path.name)
    too_large = InputError(f"{path.name} is larger than the limit of {limit // 10**6:,} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
                if file.tell() > limit:
                    raise too_large
    except BaseException:
        path.unlink(missing_ok=True)
        raise
