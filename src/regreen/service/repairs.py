"""Moves repairs on: at once when something happens to their repository, and every minute in any case."""

import logging
import time
from functools import partial

from regreen.providers.protocol import Target
from regreen.records.history import Repository
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.state.repairs import waiting_repairs

log = logging.getLogger("regreen.repairs")

_LOOK_SECONDS = 5


def nudge(service: Service, task: Task) -> None:
    """A burst of events leads to one look."""
    due = (int(time.time()) // _LOOK_SECONDS + 1) * _LOOK_SECONDS
    places = {each.id: each for each in ([task.repository] if task.repository else service.repositories())}
    service.add(
        *(
            Task("repair", f"{id}/at-{due}", places[repository_id], {"id": id}, not_before=due)
            for repository_id, id in waiting_repairs(service.state)
            if repository_id in places
        )
    )


def move_on(service: Service, task: Task) -> None:
    """Until it ends, or waits for CI."""
    while _move(service, task.where, task.data["id"]):
        service.checkpoint(task.where)


def _move(service: Service, repository: Repository, id: str) -> bool:
    from regreen.repair.offering.bench import Bench
    from regreen.repair.offering.record import Status
    from regreen.workflows.fix import Wishes, advance

    def note(level: int, words: str) -> None:
        log.log(level, words, extra={"repo": repository.path, "repair": id})

    is_look = (repository.id, id) in waiting_repairs(service.state)
    with service.project(repository, own_token=not is_look) as project:
        target = Target(repository.path, repository.host)
        say, warn = partial(note, logging.INFO), partial(note, logging.WARNING)
        bench = Bench(service.settings, service.state, project, target, say, warn)
        if not bench.find(id=id):
            return False
        words = "regreen would work on this fix, and might push it."
        repair = service.post(repository, "fix", f"repair {id}", words, lambda: advance(bench, id, Wishes()))
    if repair is None:
        return False
    key = f"{id}/{len(repair.attempts)}/{repair.restarts}/{repair.status}"
    service.add(Task("repair_changed", key, repository, {"id": id, "status": str(repair.status)}))
    return not (repair.status.has_ended or repair.status is Status.WAITING)
