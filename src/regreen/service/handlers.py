"""Who does what: the one table of handlers, periodic tasks and companions."""

from dataclasses import dataclass
from enum import Enum

MINUTE, HOUR, DAY = 60, 3600, 86_400


class Pool(Enum):
    """Each has threads of its own, so that nothing slow ever holds up a verdict."""

    QUICK = "quick"
    INGEST = "ingest"
    SLOW = "slow"
    """Anything that may call a model or start a sandbox."""
    BACKGROUND = "background"


@dataclass(frozen=True, slots=True)
class Handler:
    name: str
    """Waiting tasks carry it, so it never changes once released."""
    kind: str
    function: str
    """`module:name` below `regreen.service`, imported at first use, and called with `(service, task)`."""
    pool: Pool = Pool.QUICK
    priority: int = 0
    lane: str | None = None
    """Filled in from the task's data, as in `pull/{pull_request}`."""
    every: int = 0
    """Seconds. The task's data is then `{"slot": the start of the period}`."""
    each_repository: bool = False
    batch: int = 1
    """Above 1, the function is given a list of one repository's tasks."""


# fmt: off
HANDLERS = [
    # Intake.
    Handler("store_job", "job_ended", "storing:store_failed_job", priority=5),
    Handler("store_runs", "run_ended", "storing:store_runs", Pool.INGEST, batch=40),
    Handler("refresh", "history_changed", "storing:refresh_insights", Pool.INGEST, lane="refresh", batch=100),

    # Pull requests.

    # Slack.

    # Custom agents and learning.

    # Operations.
]
# fmt: on

COMPANIONS: list[str] = [
    # Functions that take the service and return a context manager, which `serve` holds while it runs.
]
