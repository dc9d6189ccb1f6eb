"""Runs a function, whose steps are `DurableSteps`, as a DBOS workflow."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from dbos import DBOS

from regreen.settings import Settings
from regreen.workflows.runtime import launched

T = TypeVar("T")

# A recovered workflow gets only its stored arguments, and neither stores nor tokens can be among those.
_BODIES: dict[str, Callable[[], None]] = {}


def durably(settings: Settings, lock: str, request: str, body: Callable[[], T]) -> T:
    """For the holder of `lock`. It takes up what a dead process left of the same request."""
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(body())
        except Exception as error:
            errors.append(error)  # DBOS would store it, and hand back something else.

    _BODIES[request] = run
    try:
        with launched(settings, lock) as runner:
            # After an upgrade the steps may differ from DBOS's list. The audit record still spares each call.
            with suppress(Exception):
                runner.resume(request)
            if not results:
                runner.run(request, _workflow, request)
    finally:
        del _BODIES[request]
    if not results:
        raise errors[-1]
    return results[0]


@DBOS.workflow(name="investigation")
def _workflow(request: str) -> None:
    _BODIES[request]()
