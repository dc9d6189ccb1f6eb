"""The HTTP client under the SDKs. It knows whether a request left, and bears with simple servers."""

import ssl
from functools import cache
from typing import Any

import httpx2

_CONNECT_SECONDS = 15
# What we never read but pydantic-ai insists on, by the key that marks a reply of each protocol.
_ENVELOPES: dict[str, dict[str, Any]] = {
    "content": {"usage": {"input_tokens": 0, "output_tokens": 0}},
    "choices": {"id": "", "object": "chat.completion", "model": ""},
}


class Connection(httpx2.AsyncClient):
    """One for each call: it leaves nothing to close or to share, and is quick beside any model."""

    sent = False
    streamed: httpx2.Response | None = None
    """Some gateways answer with events when asked for JSON. Those are read again, never asked for again."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            timeout=httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)), verify=_trust()
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.streamed:
            return self.streamed
        request.extensions["trace"] = self._note
        response = await super().send(request, **options)
        if not response.is_success:
            return response
        await response.aread()
        if "text/event-stream" in response.headers.get("content-type", ""):
            self.streamed = response
        return _completed(response)

    async def _note(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("send_request_body.started") and info["request"].method != b"CONNECT":
            self.sent = True


def _completed(response: httpx2.Response) -> httpx2.Response:
    try:
        body = response.json()
        body = next(envelope for key, envelope in _ENVELOPES.items() if key in body) | body
        for choice in body.get("choices", ()):
            choice.setdefault("index", 0)
        return httpx2.Response(response.status_code, json=body, request=response.request)
    except (ValueError, TypeError, AttributeError, StopIteration):
        return response


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
