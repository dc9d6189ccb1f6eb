"""Advice that is added to a result when it is due. Each rule returns its advice, or None."""

from collections.abc import Callable

from regreen.agent.tools.declaring import Context, Output
from regreen.records.models import ToolCall

GUIDANCE: tuple[tuple[str, Callable[[Context, ToolCall, Output], str | None]], ...] = ()
