"""The command line: thin functions over the packages below."""

import gc
import os
import sys

from regreen.errors import RegreenError

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    # At Python's default of 700, the collector keeps walking modules and rules that never become garbage.
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        _run(sys.argv[1:])
    except RegreenError as error:
        from regreen.cli.output import complain

        complain(str(error))
        sys.exit(2)
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Without this, Python reports it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        gc.freeze()  # Spares the full collections that Python would run as it exits.


def _run(arguments: list[str]) -> None:
    """To convert any value, Typer loads pydantic, which takes longer than explaining a log."""
    import typer

    if os.environ.get("REGREEN_URL", "").strip():
        from regreen.cli.places import check_place

        check_place(arguments)
    targets = [argument for argument in arguments[1:] if argument != "--json"]
    has_options = any(target.startswith("-") and target != "-" for target in targets)
    # On Windows it is Typer that expands wildcards.
    if arguments[:1] != ["why"] or has_options or os.name == "nt":
        from regreen.cli.app import build_app

        build_app(arguments[0] if arguments else None)(prog_name="regreen")
        return
    from regreen.cli.why import why

    try:
        why(targets, as_json="--json" in arguments)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
