"""Carries out one claimed task, and decides what becomes of it."""

import logging
import pkgutil
import random
import time
from collections.abc import Callable, Sequence
from typing import Any

from regreen.errors import RegreenError
from regreen.logs.redact import redact
from regreen.providers.errors import RateLimited, Refused
from regreen.records.tasks import Task
from regreen.service.context import Dropped, Later, Service, holding
from regreen.service.handlers import Handler
from regreen.state.tasks import DONE, GIVEN_UP, WAITING

log = logging.getLogger("regreen.tasks")

# The first that fits. With the pauses between them, 30 tries outlast an outage of five hours.
_MOST_TRIES: tuple[tuple[type[BaseException], int], ...] = (
    (Refused, 3),
    (RegreenError, 30),
    (BaseException, 5),
)
_LONGEST_PAUSE = 900


def resolve(function: str) -> Callable[..., Any]:
    found: Callable[..., Any] = pkgutil.resolve_name(f"regreen.service.{function}")
    return found


def call(service: Service, worker: str, handler: Handler, tasks: Sequence[Task]) -> BaseException | None:
    """Returns what the handler raised."""
    mark = holding.set((worker, [each.id for each in tasks]))
    try:
        resolve(handler.function)(service, tasks if handler.batch > 1 else tasks[0])
    except (Exception, SystemExit) as error:
        return error
    finally:
        holding.reset(mark)
    return None


def settle(service: Service, worker: str, tasks: Sequence[Task], error: BaseException | None) -> str:
    """Returns the outcome's name."""
    now, task = time.time(), tasks[0]
    if error is None or isinstance(error, Dropped):
        service.tasks.settle(worker, tasks, DONE)
        return "dropped" if error else "done"
    if isinstance(error, Later | RateLimited):
        # The jitter keeps all that wait for one quota from returning in the same instant.
        jitter = random.uniform(0, 1 + error.seconds / 100) if isinstance(error, RateLimited) else 0
        service.tasks.settle(worker, tasks, WAITING, at=now + error.seconds + jitter)
        return "later" if isinstance(error, Later) else "rate_limited"
    is_bug = not isinstance(error, RegreenError)
    said = redact(f"{type(error).__name__}: {error}" if is_bug else str(error))[:500].replace("\0", "")
    is_last = task.failures + 1 >= next(most for kind, most in _MOST_TRIES if isinstance(error, kind))
    pause = min(2**task.failures, _LONGEST_PAUSE) * random.uniform(0.75, 1.25)
    status, at = (GIVEN_UP, now) if is_last else (WAITING, now + pause)
    service.tasks.settle(worker, tasks, status, at=at, error=said)
    log.log(
        logging.ERROR if is_last else logging.WARNING,
        "gave up a task" if is_last else "a task failed, and will be tried again",
        exc_info=error if is_bug else None,
        extra=describe(task) | {"error": said, "failures": task.failures + 1},
    )
    return "given_up" if is_last else "failed"


def describe(task: Task) -> dict[str, object]:
    return {"handler": task.handler, "key": task.key, "repo": task.repository and task.repository.path}


def ticks(service: Service, handler: Handler, now: float) -> list[Task]:
    """The key holds the period, so however many workers add it, it runs once."""
    slot = int(now // handler.every * handler.every)
    places = service.repositories() if handler.each_repository else [None]
    return [Task(handler.kind, f"at-{slot}", place, {"slot": slot}) for place in places]
