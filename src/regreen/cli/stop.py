"""`regreen stop`."""

from typing import Annotated

import typer

from regreen.cli.stores import operations
from regreen.errors import RegreenError


def stop(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="As `regreen trace` lists it.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every one that has not ended.")] = False,
) -> None:
    """Stop an investigation, in whichever process it runs. It reports what it has found so far."""
    if (id is not None) == every:
        raise RegreenError(
            "Give either an investigation's id or --all. `regreen trace` lists the recent ones."
        )
    with operations() as do:
        stopped = do.stop(id)
    nothing = "No investigation is running." if every else "It is not running."
    print(f"Stopped {', '.join(stopped)}." if stopped else nothing)
