"""Rules that may refuse a call. Each returns its reason, or None."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from regreen.agent.tools.declaring import Arguments, Tool
from regreen.agent.tools.scope import Scope
from regreen.records.models import ToolCall

_LONGEST_ARGUMENTS = 200_000
_MOST_PROBLEMS = 5


@dataclass(frozen=True)
class Request:
    scope: Scope
    tools: Mapping[str, Tool]
    call: ToolCall

    @property
    def tool(self) -> Tool:
        return self.tools[self.call.name]

    @cached_property
    def arguments(self) -> Arguments:
        given = self.call.arguments
        assert isinstance(given, dict)
        # Some models send null for what they mean to leave out.
        return self.tool.arguments.model_validate({k: v for k, v in given.items() if v is not None})


def is_granted(scope: Scope, tool: Tool) -> bool:
    agent = scope.agent
    listed = tool.always or agent.tools is None or tool.name in agent.tools
    return listed and (tool.permission is None or bool(getattr(agent.permissions, tool.permission)))


def offered(scope: Scope, tools: Mapping[str, Tool]) -> list[Tool]:
    return [tool for tool in tools.values() if tool.needs(scope) and is_granted(scope, tool)]


def _exists(request: Request) -> str | None:
    if request.call.name in request.tools and request.tool.needs(request.scope):
        return None
    names = ", ".join(tool.name for tool in offered(request.scope, request.tools))
    return f"There is no such tool here. You have: {names}."


def _permitted(request: Request) -> str | None:
    return None if is_granted(request.scope, request.tool) else "This agent is not granted that tool."


def _is_an_object(request: Request) -> str | None:
    return None if isinstance(request.call.arguments, dict) else "The arguments must be one JSON object."


def _is_small(request: Request) -> str | None:
    if len(json.dumps(request.call.arguments)) <= _LONGEST_ARGUMENTS:
        return None
    return f"The arguments are longer than {_LONGEST_ARGUMENTS:,} characters."


def _fits_the_schema(request: Request) -> str | None:
    try:
        _ = request.arguments
    except ValidationError as error:
        problems = [
            f"{re.sub(r'[^A-Za-z0-9_.]', '?', '.'.join(map(str, each['loc'])))[:60]}: {each['msg']}"
            for each in error.errors()[:_MOST_PROBLEMS]
        ]
        return f"{'; '.join(problems)}. It takes: {', '.join(request.tool.arguments.model_fields)}."
    return None


def _names_our_repository(request: Request) -> str | None:
    named = getattr(request.arguments, "repo", "").lower()
    if not named or any(named == each.path.lower() for each in request.scope.repositories):
        return None
    return "That repository is outside this investigation. The repositories table lists those within it."


GOING_IN: tuple[tuple[str, Callable[[Request], str | None]], ...] = (
    ("scope", _exists),
    ("permissions", _permitted),
    ("arguments", _is_an_object),
    ("arguments", _is_small),
    ("arguments", _fits_the_schema),
    ("scope", _names_our_repository),
)
"""In order: each rule may take for granted what those above it check."""
