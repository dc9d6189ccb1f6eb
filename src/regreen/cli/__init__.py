"""The command line: thin functions over the packages below."""

import os
import sys

from regreen.cli.app import app
from regreen.cli.output import complain
from regreen.errors import RegreenError


def main() -> None:
    try:
        app(prog_name="regreen")
    except RegreenError as error:
        complain(str(error))
        sys.exit(2)
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Without this, Python reports it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
