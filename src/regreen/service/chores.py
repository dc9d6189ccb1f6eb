"""Daily upkeep."""

import time

from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.handlers import DAY
from regreen.state.investigations import Investigations

_WITHHELD_SECONDS = 30 * DAY
_ABANDONED_SECONDS = 7 * DAY


def compact(service: Service, _task: Task) -> None:
    service.history.compact(service.state.repositories())
    # Investigations and withheld posts quote logs, so they last no longer than those do.
    limits = (service.settings.retention, service.settings.log_retention)
    periods = [each.total_seconds() for each in limits if each]
    if periods:
        Investigations(service.state).expire(time.time() - min(periods))
    service.serving.drop_withheld(time.time() - min([_WITHHELD_SECONDS, *periods]))


def prune(service: Service, task: Task) -> None:
    from regreen.workflows import runtime

    now = max(time.time(), task.data["slot"])
    service.tasks.prune(now, [each.name for each in service.handlers])
    runtime.prune(service.settings, now - _ABANDONED_SECONDS)
