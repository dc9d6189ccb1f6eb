"""From a typed function to a tool."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from regreen.agent.tooling import Decision, Exchange
from regreen.agent.tools.scope import Scope
from regreen.records.models import ToolSpec

# Providers refuse bounds, references and much else. Code enforces what the schema leaves out.
_PORTABLE = ("type", "description", "enum", "items", "properties", "required", "additionalProperties")


class Arguments(BaseModel):
    # Models write ids as numbers.
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


@dataclass(frozen=True, slots=True)
class Context:
    scope: Scope
    earlier: Sequence[Exchange] = ()
    given: Mapping[str, str] = field(default_factory=dict)
    """The evidence in the first message that may be cited, by its id."""

    def times_decided(self, guard: str) -> int:
        """In how many earlier calls this guard acted."""
        return sum(any(each.guard == guard for each in result.decisions) for _, result in self.earlier)


@dataclass(frozen=True, slots=True)
class Output:
    data: str = ""
    """Other people's text. It reaches the model redacted, bounded and marked."""
    note: str = ""
    """Our own words, such as what was left out and how to get it. Never other people's."""
    is_error: bool = False
    rows: Sequence[Sequence[Any]] | None = None
    """A query's result, for the guards."""
    conclusion: dict[str, Any] | None = None
    task: str | None = None
    decisions: tuple[Decision, ...] = ()


Function = Callable[..., Output | str]


@dataclass(frozen=True, kw_only=True)
class Tool:
    function: Function
    needs: Callable[[Scope], object]
    permission: str | None
    essential: bool
    alone: bool
    always: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def arguments(self) -> type[Arguments]:
        _context, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model(self.name, __base__=Arguments, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        description = " ".join((self.function.__doc__ or "").split())
        parameters = _portable(schema, schema.get("$defs", {}))
        return ToolSpec(self.name, description, parameters, self.essential, self.alone)


def tool(
    *,
    needs: Callable[[Scope], object] = lambda scope: True,
    permission: str | None = None,
    essential: bool = False,
    alone: bool = False,
    always: bool = False,
) -> Callable[[Function], Tool]:
    """The function takes a `Context`, then the model's arguments. Its docstring is what the model reads.

    `permission` names a field of the agent file's `permissions`. An `always` tool is one that ends the
    conversation, which the file's `tools` therefore cannot take away.
    """
    return lambda function: Tool(
        function=function, needs=needs, permission=permission, essential=essential, alone=alone, always=always
    )


def about(description: str, **bounds: Any) -> Any:
    """For `Annotated`: what an argument means, and pydantic's bounds on it."""
    return Field(description=description, **bounds)


def _portable(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        schema = {key: value for key, value in target.items() if key != "description"} | schema
    if "anyOf" in schema:
        schema = _portable(schema["anyOf"][0], definitions) | schema
    kept = {key: schema[key] for key in _PORTABLE if key in schema}
    if "items" in kept:
        kept["items"] = _portable(kept["items"], definitions)
    if "properties" in kept:
        kept["properties"] = {name: _portable(each, definitions) for name, each in kept["properties"].items()}
    return kept
