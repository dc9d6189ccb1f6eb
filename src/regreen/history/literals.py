"""The one place where values become SQL or rows."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from string import Template

Row = Mapping[str, object]


class Fragment(str):
    """SQL that regreen wrote itself, which `bind` inserts as it is."""


def bind(sql: str, values: Mapping[str, object]) -> str:
    """Replace each `$name` by its value."""
    return Template(sql).substitute({name: literal(value) for name, value in values.items()})


def literal(value: object) -> str:
    match value:
        case Fragment():
            return value
        case None:
            return "NULL"
        case int():
            return str(int(value))
        case str():
            escaped = _valid(value).decode().replace("\\", "\\\\").replace("'", "\\'").replace("\0", "\\0")
            return f"'{escaped}'"
        case datetime():
            return f"toDateTime64('{_time(value)}', 3, 'UTC')"
        case tuple():
            return f"tuple({', '.join(map(literal, value))})"
        case list() | set() | frozenset():
            return f"[{', '.join(map(literal, value))}]"
    raise TypeError(f"no SQL literal for {type(value).__name__}")


def json_rows(rows: Iterable[Row], shared: Row | None = None) -> Iterator[bytes]:
    """ClickHouse's JSONEachRow. Every row also gets the columns of `shared`, which are encoded once."""
    start = f"{_JSON.encode(shared)[:-1]}," if shared else "{"
    return (_valid(f"{start}{_JSON.encode(row)[1:]}\n") for row in rows)


def csv_row(values: Iterable[object]) -> bytes:
    """For megabytes of text in one field, which JSON would have to decode and escape."""
    return b'"%b"\n' % b'","'.join([_csv_field(value).replace(b'"', b'""') for value in values])


def _csv_field(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    return _valid(_time(value) if isinstance(value, datetime) else str(value))


@lru_cache(maxsize=256)  # The rows of a job repeat its times.
def _time(value: datetime) -> str:
    return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")


def _valid(text: str) -> bytes:
    """JSON input and command lines can both hold lone surrogates."""
    return text.encode(errors="replace")


_JSON = json.JSONEncoder(ensure_ascii=False, default=_time)
