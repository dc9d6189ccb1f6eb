"""JSON parsing within limits, and typed access to values of unknown shape."""

import json
import re
from collections.abc import Iterable

from regreen.errors import RegreenError
from regreen.reports import limits

_LAST_WORD = re.compile(r"[\w.\\-]*\s*")


def parse_json(text: str, first_line: int = 1) -> object:
    too_deep = RegreenError(f"the JSON is nested more than {limits.MAX_DEPTH} levels deep")
    try:
        value: object = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        ended = error.msg.startswith("Unterminated") or _LAST_WORD.fullmatch(text, error.pos)
        where = f"at line {first_line + error.lineno - 1}"
        problem = f"cut short {where}" if ended else f"malformed {where}: {error.msg.removesuffix(' at')}"
        raise RegreenError(f"the JSON is {problem}") from None
    except ValueError:
        raise RegreenError("the JSON holds a number with thousands of digits") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(limits.MAX_DEPTH):
        level = [child for parent in level for child in _children(parent) if isinstance(child, dict | list)]
        if not level:
            return value
    raise too_deep


def field(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else None


def text_field(value: object, key: str) -> str:
    found = field(value, key)
    return str(found) if isinstance(found, str | int | float) else ""


def list_field(value: object, key: str) -> list[object]:
    found = field(value, key)
    return found if isinstance(found, list) else []


def _children(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
