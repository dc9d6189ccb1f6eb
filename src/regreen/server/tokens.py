"""Who is asking. With no token set, nobody gets past the guard."""

import hashlib
import hmac
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from regreen.server.refusals import refusal
from regreen.service.tokens import ADMIN, READER, read_tokens


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    """For timelines."""
    is_admin: bool


class Tokens:
    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        admin, reader = read_tokens(environment)
        callers = ((admin, Caller("api", is_admin=True)), (reader, Caller("reader", is_admin=False)))
        self._callers = [(_digest(token), caller) for token, caller in callers if token]

    def __bool__(self) -> bool:
        return bool(self._callers)

    def identify(self, token: str) -> Caller | None:
        # Digests, so that the time taken does not tell a token's length either.
        given = _digest(token)
        found = [caller for known, caller in self._callers if hmac.compare_digest(known, given)]
        return found[0] if found else None


class Guard:
    """It stands before the routes, so that a stranger cannot even learn which of them exist."""

    def __init__(self, app: ASGIApp, tokens: Tokens, open_routes: Collection[tuple[str, str]]) -> None:
        self._app, self._tokens, self._open = app, tokens, open_routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope.get("method"), scope["path"]) in self._open:
            await self._app(scope, receive, send)
            return
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (caller := self._tokens.identify(token.strip())):
            await self._app({**scope, "state": {**scope.get("state", {}), "caller": caller}}, receive, send)
            return
        if not self._tokens:
            words = f"This server has no token, so its API is closed. Start it with {ADMIN} set."
        else:
            words = f"Send the header `Authorization: Bearer TOKEN`, with the server's {ADMIN} or {READER}."
        await refusal(401, words, {"www-authenticate": "Bearer"})(scope, receive, send)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
