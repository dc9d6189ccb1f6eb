"""Notes whether fixes were merged, and grades verdicts by what happened afterwards."""

import time
from typing import Any

from regreen.providers.errors import Refused
from regreen.providers.protocol import BACKGROUND, CodeHost
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.handlers import DAY
from regreen.state.learning import Judgement, Learning

_WATCHED_SECONDS = 30 * DAY


def after_closing(service: Service, task: Task) -> None:
    if task.data["action"] == "closed":
        _look(service, task, task.data["pull_request"])


def daily(service: Service, task: Task) -> None:
    from regreen.triage.backtest import backtest

    backtest(service.history, service.state, task.where)
    _look(service, task, None)


def _look(service: Service, task: Task, number: int | None) -> None:
    """At the fixes in one pull request, or else at all whose fate is not known."""
    store = Learning(service.state)
    wanted = [
        (repair, fix, version, pull)
        for repair, version, is_known in store.fixes(task.where, time.time() - _WATCHED_SECONDS)
        # A quarantine mends nothing, so its merge says nothing of how well regreen mends.
        for fix in [each for each in repair["attempts"] if each["landed"] and not each["is_quarantine"]][:1]
        if (pull := repair["pull"] or fix["case"]["pull"]) and (pull == number if number else not is_known)
    ]
    if not wanted:
        return
    with service.project(task.where, BACKGROUND) as project:
        for repair, fix, version, pull in wanted:
            if (is_right := _fate(project.host, pull, fix)) is not None:
                judgement = Judgement(
                    subject=f"fix/{repair['id']}",
                    repository_id=task.where.id,
                    is_right=is_right,
                    category=fix["case"]["diagnosis"]["category"],
                    version=version if fix["result"]["investigation"] else "",
                    job_id=fix["case"]["job"]["job_id"],
                    url=repair["url"] or "",
                )
                store.save(judgement)


def _fate(host: CodeHost, number: int, fix: dict[str, Any]) -> bool | None:
    try:
        pull = host.pull_request(number)
        if pull.state == "merged":
            kept = host.ancestors(pull.head_sha)
            # After a rebase the commit has another SHA, and the same message.
            message = host.commit(fix["commit"]).message
            return any(each.sha == fix["commit"] or each.message == message for each in kept)
    except Refused:
        return None
    # People close their own pull requests for reasons of their own.
    return False if pull.state == "closed" and fix["way"] == "draft" else None
