"""`regreen compact` and `regreen forget`."""

import sys
from typing import Annotated

import typer

from regreen.cli.output import console, plain
from regreen.cli.stores import counted, open_stores
from regreen.errors import RegreenError


def compact() -> None:
    """Merge the stored history, apply retention, and free the space."""
    from rich.filesize import decimal

    with open_stores() as (state, history):
        before = history.size()
        history.compact(state.repositories())
        print(f"The history takes {decimal(history.size())}; it took {decimal(before)}.")


def forget(
    repo: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    run: Annotated[
        str | None, typer.Option(metavar="RUN_ID", help="Only this run, with all its attempts.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even at a terminal.")] = False,
) -> None:
    """Remove a repository's history, or one run, from disk."""
    with open_stores() as (state, history):
        repository = state.get(repo)
        what = repository.path if run is None else f"run {run} of {repository.path}"
        if not yes and sys.stdin.isatty():
            typer.confirm(f"Remove {plain(what)} for good?", abort=True, err=True)
        jobs = history.forget(repository, run)
        if run is None:
            state.forget(repository)  # Last, so that an interrupted command can be run again.
        elif not jobs:
            raise RegreenError(f"There is no {what} in the history.")
    console().print(plain(f"Removed {what}: {counted(jobs, 'job')}."))
