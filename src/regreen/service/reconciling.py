"""Asks the host what is installed and what has happened, for what no webhook told, and fills in history."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from regreen.insights.outside import fetch_outside
from regreen.providers.errors import Refused
from regreen.providers.protocol import BACKGROUND, INTERACTIVE, Manners
from regreen.records.history import Repository, RepositoryInfo
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.receiving import as_tasks, enrol
from regreen.service.storing import refresh_soon, syncer
from regreen.workflows.sync_order import walk

T = TypeVar("T")

log = logging.getLogger("regreen.reconcile")

BACKFILL_DAYS = 30
# A backfill leaves half of each hour's requests, and runs that have just ended leave a fifth, to failures.
_BACKFILL = Manners(reserve=0.5, patience=0)
_POLLED = "polled"


def check_installations(service: Service, task: Task) -> None:
    """With an App, its installations say which repositories are served. Names, if any, narrow that."""
    named, before = service.serving.named(), service.serving.active()
    found: Sequence[tuple[RepositoryInfo, str | None]]
    if service.hosts.app:
        found = [each for each in service.hosts.installed() if not named or each[0].path.lower() in named]
        kept = {enrol(service, info, installation).repository.id for info, installation in found}
        gone = [each.repository for each in before if each.repository.id not in kept]
    else:
        added = named or task.data.get("added", ())
        kept = {repository.id for path in added if (repository := _enrol_path(service, path))}
        removed = task.data.get("removed", ())
        gone = [
            each.repository
            for each in before
            if each.repository.path in removed or (named and each.repository.id not in kept)
        ]
    service.serving.stop(gone)
    for each in gone:
        log.info("stopped serving a repository", extra={"repo": each.path})


def catch_up(service: Service, tasks: Sequence[Task]) -> None:
    repository = tasks[0].where
    if not (served := service.serving.get(repository)):
        return
    memory = service.state.cursor(repository, _POLLED)
    memory = memory if memory and memory["at"] >= served.since else None
    with service.project(repository, INTERACTIVE) as project:
        events, seen = project.poll(served.since, memory)
    service.add(*(task for each in events for task in as_tasks(each, repository)))
    service.state.update_cursor(repository, _POLLED, lambda _: seen)


def read_outside(service: Service, task: Task) -> None:
    with service.project(task.where, BACKGROUND) as project:
        service.state.register(project.host.repository())  # It may have turned public.
        fetch_outside(service.state, task.where, project.host)
    service.add(refresh_soon(task.where))


def backfill(service: Service, task: Task) -> None:
    """It announces nothing. Cut short, it begins again and passes over what is stored."""
    repository = task.where
    with service.project(repository, _BACKFILL) as project:

        def step(work: Callable[..., T], /, *arguments: object) -> T:
            service.checkpoint(repository)
            result = work(*arguments)
            project.release()
            if work == storing.store_runs:
                service.history.settle()
            return result

        storing = syncer(service, project)
        walk(storing, BACKFILL_DAYS, step)
        fetch_outside(service.state, repository, project.host)
    service.add(refresh_soon(repository))
    log.info("synced history", extra={"repo": repository.path, "jobs": storing.report().jobs})


def _enrol_path(service: Service, path: str) -> Repository | None:
    with closing(service.hosts.connect(Repository(0, "", path), None, INTERACTIVE)) as project:
        try:
            return enrol(service, project.host.repository(), None).repository
        except Refused as refusal:
            log.error("cannot serve a repository", extra={"repo": path, "error": str(refusal)})
            return None
