"""`regreen stop`."""

from typing import Annotated

import typer

from regreen.errors import RegreenError


def stop(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="As `regreen trace` lists it.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every one that has not ended.")] = False,
) -> None:
    """Stop an investigation, in whichever process it runs. It reports what it has found so far."""
    from regreen.settings import Settings
    from regreen.state import open_state
    from regreen.state.investigations import Investigations

    if (id is not None) == every:
        raise RegreenError(
            "Give either an investigation's id or --all. `regreen trace` lists the recent ones."
        )
    with open_state(Settings.from_environment()) as state:
        store = Investigations(state)
        stopped = store.stop(None if id is None else store.get(id).id)
    nothing = "No investigation is running." if every else "It is not running."
    print(f"Stopped {', '.join(stopped)}." if stopped else nothing)
