"""Names what went wrong, from an error or from the reason that a reply stopped."""

import math
import re

from pydantic_ai import exceptions as ai
from pydantic_ai.messages import ModelResponse

from regreen.models.endpoints import Endpoint
from regreen.records.models import Fault
from regreen.records.models import FaultKind as Kind

# The first that fits, so subclasses come first.
_BY_ERROR: tuple[tuple[type[Exception] | tuple[type[Exception], ...], Kind], ...] = (
    (ai.ModelQuotaExceededError, Kind.QUOTA),
    (ai.ModelRateLimitError, Kind.RATE_LIMITED),
    ((ai.ModelTimeoutError, TimeoutError), Kind.TIMEOUT),
    (ai.ModelConnectionError, Kind.UNREACHABLE),
    (ai.ModelContextWindowExceededError, Kind.CONTEXT_OVERFLOW),
    ((ai.ModelUnavailableError, ai.ModelServerError), Kind.OVERLOADED),
    (ai.ModelAuthenticationError, Kind.BAD_KEY),
    (ai.ModelNotFoundError, Kind.UNKNOWN_MODEL),
    (ai.ContentFilterError, Kind.REFUSED),
    ((ai.ModelHTTPError, ai.ModelRequestRejectedError, ai.UserError), Kind.REJECTED),
)
_BY_STATUS = {402: Kind.QUOTA, 404: Kind.UNKNOWN_MODEL, 408: Kind.TIMEOUT, 413: Kind.CONTEXT_OVERFLOW}
_BY_STATUS |= {409: Kind.OVERLOADED, 504: Kind.TIMEOUT, 524: Kind.TIMEOUT}
# Where only the words tell.
_BY_REASON = {
    Kind.CONTEXT_OVERFLOW: r"exceeds? the (available )?context|maximum context length|prompt is too long",
    Kind.QUOTA: r"spending cap|credits are depleted",
}
_BY_STOP = {
    "length": Kind.CUT_OFF,
    "model_context_window_exceeded": Kind.CONTEXT_OVERFLOW,
    "content_filter": Kind.REFUSED,
    "error": Kind.MALFORMED,
    "schema_enforcement_failed": Kind.MALFORMED,
}
_WORDS = {
    Kind.RATE_LIMITED: "is rate limited",
    Kind.OVERLOADED: "is overloaded or failing",
    Kind.TIMEOUT: "did not answer in time",
    Kind.UNREACHABLE: "cannot be reached at {0.place}",
    Kind.CUT_OFF: "was cut off at its output limit",
    Kind.MALFORMED: "gave a reply that cannot be used",
    Kind.REFUSED: "refused to answer",
    Kind.CONTEXT_OVERFLOW: "cannot hold this much context",
    Kind.PAUSED: "paused its turn",
    Kind.QUOTA: "has reached the account's spend limit or quota",
    Kind.BAD_KEY: "does not accept {0.key_variable}",
    Kind.UNKNOWN_MODEL: "is not served at {0.place} (REGREEN_MODEL_SMALL, _MIDDLE and _TOP choose models)",
    Kind.REJECTED: "rejected the request",
}


def describe(kind: Kind, endpoint: Endpoint, reason: str = "") -> str:
    said = f"{endpoint.model} {_WORDS[kind].format(endpoint)}"
    return f"{said}: {endpoint.safe(reason)}" if reason.strip() else f"{said}."


def from_error(error: Exception, endpoint: Endpoint, *, sent: bool) -> Fault:
    """`sent` is whether any of the request left this machine."""
    kind = next((kind for errors, kind in _BY_ERROR if isinstance(error, errors)), Kind.MALFORMED)
    status, reason = getattr(error, "status_code", None), _reason(error)
    if sent and isinstance(error, TypeError | AttributeError | LookupError):
        reason = "it does not have the form of this provider's replies"
    if kind is not Kind.QUOTA:
        kind = _BY_STATUS.get(status or 0, kind)
    if status:
        kind = next((named for named, words in _BY_REASON.items() if re.search(words, reason)), kind)
    if not sent:
        kind = {Kind.TIMEOUT: Kind.UNREACHABLE, Kind.MALFORMED: Kind.REJECTED}.get(kind, kind)
    delay = getattr(error, "retry_after", None)
    return Fault(
        kind,
        describe(kind, endpoint, reason),
        retry_after=max(0, delay) if delay is not None and math.isfinite(delay) else None,
        # An error's status says that no work was done, unless a gateway merely tired of waiting.
        estimated=sent and (status is None or kind is Kind.TIMEOUT or getattr(error, "in_stream", False)),
    )


def from_stop(response: ModelResponse) -> tuple[Kind, str] | None:
    """Such a reply may hold tool calls, and none of them is to be run."""
    details = response.provider_details or {}
    stop = str(details.get("finish_reason") or "")
    if kind := _BY_STOP.get(stop) or _BY_STOP.get(response.finish_reason or ""):
        why = details.get("refusal_category") or details.get("refusal") or stop
        return kind, "" if kind is Kind.CUT_OFF else str(why)
    ids = [call.tool_call_id for call in response.tool_calls]
    if len(set(ids)) < len(ids):
        return Kind.MALFORMED, "two tool calls have one id"
    if stop == "pause_turn" and not ids:
        return Kind.PAUSED, ""
    return None if ids or (response.text or "").strip() else (Kind.MALFORMED, "it is empty")


def _reason(error: Exception) -> str:
    """The provider's own sentence, out of its JSON."""
    if isinstance(error, ai.ModelHTTPError):
        said = error.body
        for key in ("error", "message"):
            said = said.get(key, said) if isinstance(said, dict) else said
        return f"{said or 'no reason given'} (HTTP {error.status_code})"
    cause: BaseException = error
    while isinstance(error, ai.ModelConnectionError) and cause.__cause__ and str(cause.__cause__):
        cause = cause.__cause__
    return str(cause)
