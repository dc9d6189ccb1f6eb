"""The list of commands. Each keeps its heavy imports inside its function, so that all start quickly."""

from typing import Annotated

import typer

from regreen import __version__
from regreen.cli.backtest import backtest
from regreen.cli.history import history
from regreen.cli.ingest import ingest
from regreen.cli.search import search
from regreen.cli.sql import sql
from regreen.cli.status import status
from regreen.cli.sync import sync
from regreen.cli.upkeep import compact, forget
from regreen.cli.why import why

app = typer.Typer(
    help="Says what failed in a red CI build, whose problem it is, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"regreen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


for command in (why, sync, backtest, ingest, status, history, search, sql, compact, forget):
    app.command()(command)
