"""What passes between the loop, its tools and a model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

DOLLAR = 1_000_000_000
"""Money is a whole number of billionths of a dollar, so sums are exact."""

Message = dict[str, Any]
"""Plain JSON, from `user_message`, `results_message` or a reply. Each has a `role`."""


class Tier(StrEnum):
    SMALL = "small"
    MIDDLE = "middle"
    TOP = "top"


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    essential: bool = False
    """Still offered when the budget is nearly spent."""
    alone: bool = False
    """It changes something, so it runs in its turn and never beside another call."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | str
    """A string when the model wrote something that is no JSON object."""


@dataclass(frozen=True, slots=True)
class Request:
    model: str
    """`provider:id`."""
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    max_output: int = 8192
    """In tokens, thinking included."""


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """The whole prompt, cached tokens included."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...]
    message: Message
    """Append it to the conversation untouched: it holds signed thinking."""
    usage: Usage
    cost: int
    estimated: bool = False
    """The provider did not say what it used, so `cost` is the worst case."""


class FaultKind(StrEnum):
    RATE_LIMITED = "rate_limited"
    OVERLOADED = "overloaded"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    CUT_OFF = "cut_off"
    MALFORMED = "malformed"
    REFUSED = "refused"
    CONTEXT_OVERFLOW = "context_overflow"
    PAUSED = "paused"
    QUOTA = "quota"
    BAD_KEY = "bad_key"
    UNKNOWN_MODEL = "unknown_model"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    detail: str
    """One line for the user, without secrets."""
    retry_after: float | None = None
    """Seconds, where the provider named a delay."""
    message: Message | None = None
    """Only when paused: append it and ask again."""
    usage: Usage = Usage()
    cost: int = 0
    estimated: bool = False
    """The provider may have charged without saying how much, so `cost` is the worst case."""


Outcome = Reply | Fault


@dataclass(frozen=True, slots=True)
class Quote:
    """The most that a request can cost."""

    model: str
    prompt: int
    per_output_token: int
    max_output: int

    def worst_case(self, output: int) -> int:
        return self.prompt + self.per_output_token * output

    def largest_output(self, amount: int) -> int:
        """The highest output limit, up to the one asked for, that `amount` is sure to pay for."""
        if self.worst_case(self.max_output) <= amount:
            return self.max_output
        return (amount - self.prompt) // self.per_output_token if amount > self.prompt else 0


def user_message(text: str) -> Message:
    return {"role": "user", "text": text}


def results_message(results: Sequence[tuple[ToolCall, str, bool]]) -> Message:
    """Answers every call of the reply before it, each with its text and whether that is an error."""
    answers = [{"id": call.id, "name": call.name, "text": text, "error": bad} for call, text, bad in results]
    return {"role": "tool", "results": answers}


def outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Fault):
        return asdict(outcome) | {"kind": outcome.kind.value}
    return asdict(outcome) | {"calls": [asdict(call) for call in outcome.calls]}


def outcome_from_json(value: dict[str, Any]) -> Outcome:
    fields = dict(value)
    fields["usage"] = Usage(**value["usage"])
    if "kind" in value:
        fields["kind"] = FaultKind(value["kind"])
        return Fault(**fields)
    fields["calls"] = tuple(ToolCall(**call) for call in value["calls"])
    return Reply(**fields)


def from_dollars(dollars: float) -> int:
    return int(Decimal(str(dollars)) * DOLLAR)


def show_money(amount: int) -> str:
    """Small amounts keep their digits, and nothing that cost something reads as free."""
    if 0 < amount < DOLLAR // 10_000:
        return "<$0.0001"
    return f"${amount / DOLLAR:,.{4 if amount < DOLLAR and amount % (DOLLAR // 100) else 2}f}"
