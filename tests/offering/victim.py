"""`regreen` in a process that can be killed. Each is forked from one that has done the slow imports."""

import multiprocessing
import os
import sys

from regreen.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        f"regreen.{each}"
        for each in ("cli.fix_remote", "workflows.durably", "repair.offering.attempting", "repair.mending")
    ]
    + ["pydantic_ai.models.anthropic"]
)


def victim(*arguments):
    """Not yet started."""
    return _FORKS.Process(target=_run, args=(dict(os.environ), arguments))


def _run(environment, arguments):
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["regreen", *arguments]
    main()
