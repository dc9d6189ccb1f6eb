"""What passes between the loop, its tools and a model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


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
