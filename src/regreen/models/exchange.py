"""One round trip through pydantic-ai's direct layer, which runs no tool."""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse

from regreen.models import faults, translation
from regreen.models.clients import CLIENTS
from regreen.models.connection import Connection
from regreen.models.endpoints import Endpoint
from regreen.records.models import Fault, FaultKind, Outcome, Reply, Request, Usage

_NO_SUCH_ROUTE = (404, 405, 501)
_chat_only: set[str] = set()
"""Servers in OpenAI's place that turned out to have no Responses API."""


def exchange(endpoint: Endpoint, request: Request, timeout: float) -> Outcome:
    """The outcome has its usage, and no cost yet."""
    if endpoint.protocol == "responses" and endpoint.url in _chat_only:
        endpoint = replace(endpoint, protocol="chat")
    connection = Connection(timeout)
    try:
        return _outcome(asyncio.run(_send(endpoint, request, connection, timeout)), endpoint)
    except Exception as error:  # On a reply of the wrong shape, the SDKs raise whatever they stumble on.
        if endpoint.protocol == "responses" and _lacks_route(error):
            _chat_only.add(endpoint.url)
            return exchange(endpoint, request, timeout)
        return faults.from_error(error, endpoint, sent=connection.sent)


async def _send(endpoint: Endpoint, request: Request, http: Connection, timeout: float) -> ModelResponse:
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
