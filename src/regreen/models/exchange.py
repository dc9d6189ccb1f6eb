"""One round trip through pydantic-ai's direct layer, which runs no tool."""

import asyncio
import ssl
from dataclasses import replace
from functools import cache
from typing import Any

import httpx2
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse

from regreen.models import faults, translation
from regreen.models.clients import CLIENTS
from regreen.models.endpoints import Endpoint
from regreen.records.models import Fault, FaultKind, Outcome, Reply, Request, Usage

_CONNECT_SECONDS = 15
_NO_SUCH_ROUTE = (404, 405, 501)
_chat_only: set[str] = set()
"""Servers in OpenAI's place that turned out to have no Responses API."""


class _Connection(httpx2.AsyncClient):
    """One for each call: it leaves nothing to close or to share, and is quick beside any model."""

    sent = False
    streamed: httpx2.Response | None = None
    """Some gateways answer with events when asked for JSON. Those are read again, never asked for again."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.streamed:
            return self.streamed
        request.extensions["trace"] = self._note
        response = await super().send(request, **options)
        if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
            await response.aread()
            self.streamed = response
        return response

    async def _note(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("send_request_body.started") and info["request"].method != b"CONNECT":
            self.sent = True


def exchange(endpoint: Endpoint, request: Request, timeout: float) -> Outcome:
    """The outcome has its usage, and no cost yet."""
    if endpoint.protocol == "responses" and endpoint.url in _chat_only:
        endpoint = replace(endpoint, protocol="chat")
    limits = httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
    connection = _Connection(timeout=limits, verify=_trust())
    try:
        return _outcome(asyncio.run(_send(endpoint, request, connection, timeout)), endpoint)
    except Exception as error:  # On a reply of the wrong shape, the SDKs raise whatever they stumble on.
        if endpoint.protocol == "responses" and _lacks_route(error):
            _chat_only.add(endpoint.url)
            return exchange(endpoint, request, timeout)
        return faults.from_error(error, endpoint, sent=connection.sent)


async def _send(endpoint: Endpoint, request: Request, http: _Connection, timeout: float) -> ModelResponse:
    async with http:
        model, settings = CLIENTS[endpoint.protocol](endpoint, http)
        history = translation.history(request)
        options: dict[str, Any] = {
            "model_settings": settings | {"max_tokens": request.max_output},
            "model_request_parameters": translation.parameters(request),
            "instrument": False,
        }
        try:
            async with asyncio.timeout(timeout):
                return await model_request(model, history, **options)
        except Exception:
            if not http.streamed:
                raise
        async with model_request_stream(model, history, **options) as stream:
            async for _ in stream:
                pass
            return stream.get()


def _outcome(response: ModelResponse, endpoint: Endpoint) -> Outcome:
    used = response.usage
    counts = (used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    usage = Usage(*(max(0, int(count)) for count in counts))
    estimated = not usage.input
    text, calls, message = translation.read(response)
    if (stopped := faults.from_stop(response)) is None:
        return Reply(text, calls, message, usage, 0, estimated)
    kind, reason = stopped
    kept = message if kind is FaultKind.PAUSED else None
    return Fault(kind, faults.describe(kind, endpoint, reason), None, kept, usage, 0, estimated)


def _lacks_route(error: Exception) -> bool:
    return (
        isinstance(error, ModelHTTPError)
        and error.status_code in _NO_SUCH_ROUTE
        and error.provider_error_code != "model_not_found"
    )


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
