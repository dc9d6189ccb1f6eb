"""What the protocols share: signatures, and the shape that tools must have."""

import base64
import hashlib
import json
import re

from tests.fake_models.script import Block, insist


def sign(*values):
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).digest()
    return base64.b64encode(digest).decode()


def tool_blocks(tools, schema_key):
    names = [tool["name"] for tool in tools]
    insist(len(set(names)) == len(names), "tools: names must be unique")
    for tool in tools:
        insist(re.fullmatch(r"[\w-]{1,64}", tool["name"], re.ASCII), "tools: invalid name")
        schema = tool.get(schema_key, {"type": "object"})
        insist(schema.get("type") == "object", f"{tool['name']}: the schema's type must be object")
        insist(not {"anyOf", "oneOf", "allOf"} & set(schema), f"{tool['name']}: no union at the top level")
        for part in subschemas(schema) if tool.get("strict") else ():
            closed = part.get("type") != "object" or part.get("additionalProperties") is False
            insist(closed, f"{tool['name']}: additionalProperties must be false")
    plain = ({key: value for key, value in tool.items() if key != "cache_control"} for tool in tools)
    return [Block("tool", json.dumps(each), each != tool) for each, tool in zip(plain, tools, strict=True)]


def subschemas(schema):
    if not isinstance(schema, dict):
        return
    yield schema
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    listed = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    for child in (*named, *listed, schema.get("items")):
        yield from subschemas(child)
