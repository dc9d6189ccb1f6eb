"""Cuts `openapi.json` out of GitHub's description. Run it after adding a route to the fake:

npm pack @octokit/openapi
python -m tests.fake_github.extract_openapi octokit-openapi-*.tgz
"""

import json
import sys
import tarfile

from tests.fake_github.openapi import DESCRIPTION
from tests.fake_github.routes import ROUTES

_KEYWORDS = {"$ref", "type", "enum", "required", "format", "nullable"}
_NESTED = {"items", "additionalProperties"}
_COMBINED = {"oneOf", "anyOf", "allOf"}


def extract(archive: str) -> dict:
    with tarfile.open(archive) as package:
        notice, manifest, description = (
            package.extractfile(f"package/{name}").read().decode()
            for name in ("LICENSE", "package.json", "generated/api.github.com.json")
        )
    full = json.loads(description)
    components, schemas, paths = full["components"], {}, {}

    def resolve(item: dict) -> dict:
        if "$ref" not in item:
            return item
        kind, name = item["$ref"].split("/")[-2:]
        return components[kind][name]

    def strip(schema):
        if not isinstance(schema, dict):
            return schema
        if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in schemas:
            schemas[name] = {}
            schemas[name] = strip(resolve(schema))
        kept = {key: schema[key] for key in _KEYWORDS & schema.keys()}
        kept |= {key: strip(schema[key]) for key in _NESTED & schema.keys()}
        kept |= {key: [strip(each) for each in schema[key]] for key in _COMBINED & schema.keys()}
        if "properties" in schema:
            kept["properties"] = {key: strip(value) for key, value in schema["properties"].items()}
        return kept

    for route in ROUTES:
        operation = full["paths"][route.template][route.method.lower()]
        paths.setdefault(route.template, {})[route.method.lower()] = {
            "query": [
                each["name"]
                for each in map(resolve, operation.get("parameters", ()))
                if each["in"] == "query"
            ],
            "body": strip(
                operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
            ),
            "responses": {
                status: strip(resolve(response).get("content", {}).get("application/json", {}).get("schema"))
                for status, response in operation["responses"].items()
                if status < "400"
            },
        }
    return {
        "about": {"source": "@octokit/openapi", "version": json.loads(manifest)["version"], "notice": notice},
        "paths": paths,
        "components": {"schemas": schemas},
    }


def one_entry_a_line(value, depth: int = 3) -> str:
    if not depth or not isinstance(value, dict):
        return json.dumps(value, sort_keys=True, separators=(",", ":"))
    entries = (f"{json.dumps(key)}: {one_entry_a_line(value[key], depth - 1)}" for key in sorted(value))
    return "{\n" + ",\n".join(entries) + "\n}"


if __name__ == "__main__":
    DESCRIPTION.write_text(one_entry_a_line(extract(sys.argv[1])) + "\n")
