"""What the commands that use the history share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from regreen.history import History
    from regreen.records.history import Repository
    from regreen.state import State

Repos = Annotated[
    list[str] | None,
    typer.Option("--repo", metavar="OWNER/REPO", help="Look only at this repository. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
NOTHING_STORED = "No history is stored yet. Run `regreen sync OWNER/REPO` or `regreen ingest JOBS.jsonl`."


@contextmanager
def open_stores() -> Iterator[tuple["State", "History"]]:
    from regreen.history import open_history
    from regreen.settings import Settings
    from regreen.state import open_state

    settings = Settings.from_environment()
    with open_state(settings) as state, open_history(settings) as history:
        yield state, history


def chosen(state: "State", names: list[str] | None) -> list["Repository"]:
    return list(dict.fromkeys(map(state.get, names))) if names else state.repositories()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dated(record: Any) -> Any:
    """The same, with times in the form that JSON can hold."""
    return json.loads(json.dumps(record, default=lambda time: time.isoformat().replace("+00:00", "Z")))
