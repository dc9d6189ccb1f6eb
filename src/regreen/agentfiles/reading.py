"""From the bytes of an agent file to an `Agent`, or to every problem in it."""

from collections.abc import Callable
from functools import cache
from pathlib import PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from regreen.agentfiles.document import Document
from regreen.agentfiles.form import Agent
from regreen.agentfiles.problems import Invalid, Problem, choose_from
from regreen.errors import RegreenError

Form = TypeVar("Form", bound=BaseModel)

FOLDER = ".regreen/agents"
SUFFIXES = (".yml", ".yaml")
_MOST_PROBLEMS = 20
_WANTED = {
    "bool": "true or false",
    "float": "a number of dollars, such as 2.50",
    "finite": "a number of dollars, such as 2.50",
    "greater": "0 or more",
    "less": "at most 1000000",
    "tuple": "a list",
    "dict": "keys with values",
    "model": "keys with values",
    "string": "text",
}


def read_agent(path: str, content: bytes, check_model: Callable[[str], object] = lambda model: None) -> Agent:
    """Raises `Invalid`. `check_model` raises a `RegreenError` for a model that it does not know."""
    document = Document.read(path, content)
    if not isinstance(document.value, dict):
        raise Invalid([Problem(path, 1, "it must hold keys with values, such as `trigger:` or `budget:`.")])
    name = document.value.get("name") or PurePosixPath(path).stem
    agent = validated(Agent, document, document.value | {"name": name})
    for tier, model in agent.models.items():
        try:
            check_model(model)
        except RegreenError as error:
            raise Invalid([Problem(path, document.line_of(("models", tier)), str(error))]) from None
    return agent


def validated(form: type[Form], document: Document, value: object) -> Form:
    """Raises `Invalid`, with each problem at its line."""
    try:
        return form.model_validate(value)
    except ValidationError as error:
        # A list whose item is wrong is also reported as a whole.
        found = [each for each in error.errors() if each["type"] != "too_short"][:_MOST_PROBLEMS]
        root = schema() if form is Agent else form.model_json_schema()
        raise Invalid(
            Problem(document.path, document.line_of(each["loc"]), _in_words(root, each)) for each in found
        ) from None


@cache
def schema() -> dict[str, Any]:
    """JSON Schema, for editors."""
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Agent.model_json_schema()}
    del found["properties"]["name"]["default"]
    for part in (found, *found["$defs"].values()):
        for field in part.get("properties", {}).values():
            field.pop("title", None)
            _allow_one_for_a_list(field)
    return found


def _allow_one_for_a_list(field: dict[str, Any]) -> None:
    for form in list(field.get("anyOf", [field])):
        if "maxItems" in form:
            if form is field:
                field["anyOf"] = [{key: field.pop(key) for key in ("type", "items", "maxItems")}]
            field["anyOf"].append(field["anyOf"][0]["items"])


def _in_words(root: dict[str, Any], error: ErrorDetails) -> str:
    kind, place, given = error["type"], error["loc"], error["input"]
    names = [each for each in place if isinstance(each, str)]
    where = ".".join(names)
    if kind == "extra_forbidden" or (place[-1] == "[key]" and given == place[-2]):
        *outer, key = names if kind == "extra_forbidden" else names[:-1]
        parent = _described(root, outer)
        keys = list(parent.get("properties") or _resolved(root, parent["propertyNames"])["enum"])
        return f"unknown key {key[:60]!r}{' in ' * bool(outer)}{'.'.join(outer)}. {choose_from(key, keys)}"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "missing":
        return f"{where} is missing."
    shape = "a list" if isinstance(given, list) else "nothing" if given is None else "keys with values"
    shown = repr(given[:60]) if isinstance(given, str) else shape
    described = _described(root, names)
    if "enum" in described:
        advice = choose_from(given if isinstance(given, str) else "", described["enum"])
        return f"{where} cannot be {shown}. {advice}"
    if kind.endswith("too_long"):
        return f"{where} is too long: the limit is {error['ctx']['max_length']:,}."
    if kind == "string_pattern_mismatch":
        # Not shown: people put the secret where its name belongs.
        example = described.get("examples")
        return f"{where} must look like {example[0]!r}." if example else f"{where} holds a NUL character."
    return f"{where} must be {_WANTED.get(kind.partition('_')[0], 'something else')}, not {shown}."


def _described(root: dict[str, Any], names: list[str]) -> dict[str, Any]:
    found = root
    for name in names:
        part = found.get("properties", {}).get(name) or found.get("additionalProperties") or {}
        found = _resolved(root, part)
    return found


def _resolved(root: dict[str, Any], part: dict[str, Any]) -> dict[str, Any]:
    """What one value of this part must be."""
    if "$ref" in part:
        return dict(root["$defs"][part["$ref"].rpartition("/")[2]])
    inner = part["anyOf"][0] if "anyOf" in part else part.get("items")
    return _resolved(root, inner) if inner else part
