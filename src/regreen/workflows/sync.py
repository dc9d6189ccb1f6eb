"""`regreen sync` as a durable workflow: the order of the steps, and the pauses between them."""

import hashlib
import random
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar, cast

from dbos import DBOS

from regreen.history import open_history
from regreen.insights.outside import fetch_outside
from regreen.insights.refresh import refresh
from regreen.providers.errors import RateLimited
from regreen.providers.protocol import BACKGROUND, Target
from regreen.providers.targets import connect
from regreen.settings import Settings
from regreen.state import open_state
from regreen.workflows.ledger import moment
from regreen.workflows.runtime import running
from regreen.workflows.sync_order import walk
from regreen.workflows.sync_steps import Listener, Syncer, SyncReport

T = TypeVar("T")

# A recovered workflow gets only its stored arguments, and a token must not be among those.
_SYNCERS: dict[str, Syncer] = {}


class _Stopped(Exception):
    pass


def sync(
    settings: Settings, target: Target, days: int, listener: Listener, requests: int | None = None
) -> SyncReport:
    """With `requests`, it stops at the first batch that goes past so many, and sits out no rate limit."""
    project = connect(target, BACKGROUND, settings.make_home())
    subject = "sync-" + hashlib.sha256(project.address.encode()).hexdigest()[:16]
    with (
        closing(project),
        open_state(settings) as state,
        open_history(settings) as history,
        history.staying_open(),
        running(settings, subject, listener.waiting) as runner,
    ):
        syncer = _SYNCERS[subject] = Syncer(settings, project, state, history, listener, requests)
        try:
            runner.resume(f"{days}d")
            # What was resumed was planned a while ago, so a fresh pass follows it.
            if syncer.error is None:
                runner.run(f"{days}d", _sync_repository, subject, days)
        finally:
            del _SYNCERS[subject]
        report = syncer.report()
        fetch_outside(state, report.repository, project.host)
        refresh(history, state, report.repository)
        return report


@DBOS.workflow(name="sync_repository")
def _sync_repository(subject: str, days: int) -> None:
    syncer = _SYNCERS[subject]
    with suppress(_Stopped):
        walk(syncer, days, partial(_step, syncer))


def _step(syncer: Syncer, work: Callable[..., T], *arguments: object) -> T:
    """Run one durable step, pausing for as long and as often as the rate limit demands."""
    while syncer.requests is None or syncer.project.budget.spent < syncer.requests:
        outcome = DBOS.run_step({"name": work.__name__}, _attempt, syncer, work, arguments)
        if "result" in outcome:
            return cast(T, outcome["result"])
        if "pause" not in outcome or syncer.requests is not None:
            break
        if outcome["until"] > time.time():
            syncer.listener.paused(moment(outcome["until"]))
        DBOS.sleep(outcome["pause"])
    raise _Stopped


def _attempt(syncer: Syncer, work: Callable[..., object], arguments: tuple[object, ...]) -> dict[str, Any]:
    """DBOS stores what this returns: ids and numbers only. An error's text stays in this process."""
    try:
        result = work(*arguments)
    except RateLimited as limit:
        # The jitter keeps everyone who shares the quota from returning in the same instant.
        pause = limit.seconds + random.uniform(0.1, 1 + min(limit.seconds / 10, 30))
        return {"pause": pause, "until": time.time() + pause}
    except Exception as error:
        syncer.error = error
        return {}
    syncer.project.release()
    return {"result": result}
