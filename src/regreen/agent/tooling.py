"""What the loop is handed. It knows no tool, prompt or guard by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from regreen.records.models import Tier, ToolCall, ToolSpec


@dataclass(frozen=True, slots=True)
class Decision:
    """What one guard did about one call."""

    guard: str
    action: str
    """`refused`, `redacted`, `cut`, `advised` or `dropped`."""
    detail: str


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    """Exactly what the model is sent."""
    is_error: bool = False
    decisions: tuple[Decision, ...] = ()
    conclusion: dict[str, Any] | None = None
    """Plain JSON, already checked. It ends the conversation."""
    task: str | None = None
    """Work for the middle tier, whose report takes the place of this result."""


Exchange = tuple[ToolCall, ToolResult]


class Toolbox(Protocol):
    def specs(self) -> list[ToolSpec]: ...

    def run(self, call: ToolCall, earlier: Sequence[Exchange]) -> ToolResult:
        """Guarded both ways, and never raises. `earlier` is all that it may remember: a resumed run has a
        new toolbox."""


@dataclass(frozen=True, slots=True)
class Assignment:
    tier: Tier
    system: str
    opening: str
    """The first message, with the evidence that code gathered."""
    toolbox: Toolbox
