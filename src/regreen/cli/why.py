"""`regreen why`."""

import sys
from typing import Annotated

import typer

from regreen.cli.output import complain, console, print_json, warn
from regreen.errors import RegreenError


def why(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET]...", help="A log, test report, zip, gzip or folder; - is standard input."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a target.")] = False,
    lines: Annotated[
        int | None, typer.Option(min=1, max=10_000, metavar="N", help="Show an excerpt of up to N lines.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="GREEN_LOG", help="Discount what this passing log prints too.")
    ] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Never ask a model.")] = False,
) -> None:
    """Explain a failed build: what failed, and the lines that show why."""
    from regreen.cli.why_json import error_record, target_record
    from regreen.cli.why_text import print_jobs
    from regreen.explain.files import explain_target, green_log
    from regreen.logs.diagnose import DEFAULT_LINES

    if not targets:
        hint = " To read standard input: regreen why -" if not sys.stdin.isatty() else ""
        raise RegreenError(f"name a log to explain, as in: regreen why job.log.{hint}")
    unread = False
    with green_log(baseline, warn) as familiar:
        for index, target in enumerate(targets):
            try:
                explanation = explain_target(target, lines=lines or DEFAULT_LINES, familiar=familiar)
            except RegreenError as error:
                unread = True
                complain(f"{target}: {error}")
                if as_json:
                    print_json(error_record(target, error))
                continue
            for warning in explanation.warnings:
                warn(warning)
            if as_json:
                print_json(target_record(target, explanation.jobs))
                continue
            screen = console()
            if index:
                screen.print()
            print_jobs(screen, target, explanation.jobs, whole_excerpt=lines is not None)
    if unread:
        raise typer.Exit(2)
