"""Workflow and action files, typed as GitHub types them: `on` and `no` are words, and 3.10 is 3.1."""

import re
from typing import Any

import yaml

from regreen.repair.planning.failed_job import NoPlan
from regreen.repair.unfolding import Reader

_MOST_BYTES = 1 << 20
_MOST_VALUES = 100_000
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "float": r"[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?",
}


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{form})$")) for tag, form in _SCALARS.items()]
    }


def load(read: Reader, path: str) -> dict[str, Any] | None:
    content = read(path)
    if content is None:
        return None
    if len(content) > _MOST_BYTES:
        raise NoPlan(f"{path} is larger than 1 MB.")
    try:
        document = yaml.load(content, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise NoPlan(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
    values = [document]
    for value in values:  # Aliases can make a small file endless.
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MOST_VALUES:
            raise NoPlan(f"{path} has more than {_MOST_VALUES:,} values.")
    return mapping(document)


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under these keys, or an empty one."""
    for key in keys:
        value = mapping(value).get(key)
    return {str(key): each for key, each in value.items()} if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
