"""GitHub's OpenAPI description: it checks the fake's answers, and supplies the fields that nobody reads."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft7Validator

DESCRIPTION = Path(__file__).with_name("openapi.json")
_ITEMS_CHECKED = 3
_FILLERS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def complete(name: str, /, **fields) -> dict:
    """An object of the named schema: these fields, and a filler for every other required one."""
    return _merge(_filler_for(name), fields)


def violations(method: str, template: str, query: dict, status: int, body) -> list[str]:
    operation = _description()["paths"][template][method.lower()]
    found = [f"no parameter {name}" for name in query if name not in operation["query"]]
    if str(status) not in operation["responses"]:
        found.append(f"no status {status}")
    elif _validator(method.lower(), template, str(status)):
        found += _errors(method.lower(), template, str(status), json.dumps(_sample(body)))
    return [f"{method} {template}: {each}" for each in found]


def request_violations(method: str, template: str, body) -> list[str]:
    if not body:
        return []
    schema = _strict(_description()["paths"][template][method.lower()]["body"])
    validator = Draft7Validator({"allOf": [schema], "components": _components()})
    return [f"{method} {template}: sent {error.message[:200]}" for error in validator.iter_errors(body)]


@cache
def _errors(method: str, template: str, status: str, sample: str) -> list[str]:
    errors = _validator(method, template, status).iter_errors(json.loads(sample))
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


@cache
def _description() -> dict:
    return json.loads(DESCRIPTION.read_text())


@cache
def _validator(method: str, template: str, status: str) -> Draft7Validator | None:
    schema = _description()["paths"][template][method]["responses"][status]
    return schema and Draft7Validator({"allOf": [_strict(schema)], "components": _components()})


@cache
def _components() -> dict:
    schemas = _description()["components"]["schemas"]
    return {"schemas": {name: _strict(schema) for name, schema in schemas.items()}}


def _strict(schema, *, closed: bool = True):
    """As JSON Schema, and closed to unknown fields, so that the fake cannot invent or misspell one."""
    if not isinstance(schema, dict):
        return schema
    result = {
        key: _strict(value) if key in ("items", "additionalProperties") else value
        for key, value in schema.items()
    }
    for key in {"oneOf", "anyOf", "allOf"} & schema.keys():
        result[key] = [_strict(each, closed=False) for each in schema[key]]
    if "properties" in schema:
        result["properties"] = {name: _strict(each) for name, each in schema["properties"].items()}
        result.setdefault("additionalProperties", not closed)
    if "$ref" in schema and not closed:
        return _strict(_resolve(schema), closed=False)
    return {"anyOf": [result, {"type": "null"}]} if schema.get("nullable") else result


def _resolve(schema: dict) -> dict:
    name = schema.get("$ref", "").rpartition("/")[2]
    return _description()["components"]["schemas"][name] if name else schema


@cache
def _filler_for(name: str) -> dict:
    return _filler({**_resolve({"$ref": name}), "nullable": False})


def _filler(schema: dict):
    schema = _resolve(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _filler(schema["properties"][name]) for name in schema.get("required", ())}
    return _FILLERS.get(schema.get("type"), {})


def _merge(filler, value):
    if isinstance(filler, dict) and isinstance(value, dict):
        return filler | {key: _merge(filler.get(key), each) for key, each in value.items()}
    return value


def _sample(value):
    """Its shape, and the words that an enum could hold. Few differ, and validating is slow."""
    if isinstance(value, list):
        return [_sample(each) for each in value[:_ITEMS_CHECKED]]
    if isinstance(value, dict):
        return {key: _sample(each) for key, each in value.items()}
    if isinstance(value, str):
        return value if re.fullmatch(r"[A-Za-z_-]*|[+-]1", value) else "?"
    return 0 if type(value) is int else value
