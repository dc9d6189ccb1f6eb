"""All that tools can reach. A model sees their results, and never these objects or their credentials."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from regreen.agentfiles.form import Agent
from regreen.errors import RegreenError
from regreen.logs.log import Log
from regreen.records.failures import Diagnosis
from regreen.records.history import Job, Repository
from regreen.records.stored import StoredJob

if TYPE_CHECKING:
    from regreen.agent.tools.checkout import Checkout
    from regreen.history import History
    from regreen.history.database import Database
    from regreen.providers.protocol import CodeHost
    from regreen.state import State


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Any part may be absent. The tools that need it are then not offered."""

    agent: Agent = field(default_factory=lambda: Agent(name="triage"))
    repositories: tuple[Repository, ...] = ()
    history: "History | None" = None
    state: "State | None" = None
    job: Job | None = None
    """The failed job, in the first of `repositories`. A lone log has none."""
    diagnosis: Diagnosis | None = None
    log: Log | None = None
    """The failed job's log, for when the history does not hold it."""
    code: "CodeHost | Checkout | None" = None
    log_lock: threading.Lock = field(default_factory=threading.Lock, repr=False)
    """Tools run side by side, and a `Log` serves one reader at a time."""

    @property
    def has_history(self) -> bool:
        return self.history is not None and bool(self.repositories)

    @property
    def store(self) -> "History":
        if self.history is None:
            raise RegreenError("No history is at hand.")
        return self.history

    @property
    def database(self) -> "Database":
        return self.store.seeing(*self.repositories)

    def within(self, repo: str) -> tuple[Repository, ...]:
        """The repository that a call names, else the failed job's, else all."""
        if repo:
            return tuple(each for each in self.repositories if each.path.lower() == repo.lower())
        return self.repositories[:1] if self.job else self.repositories

    def is_subject(self, job_id: str) -> bool:
        return not job_id or (self.job is not None and job_id == self.job.job_id)

    def printed_when_green(self, stored: StoredJob, texts: Iterable[str]) -> set[str]:
        return self.store.printed_when_green(stored.repository, stored.job.workflow, stored.job.name, texts)

    def stored(self, job_id: str) -> StoredJob:
        """`JOB_ID` or `OWNER/REPO/JOB_ID`. Without an id, the failed job."""
        if self.job and self.is_subject(job_id):
            return self._subject
        if not job_id:
            raise RegreenError("Give job_id. The jobs table lists them.")
        name = job_id.removeprefix("job:")
        named = [each for each in self.repositories if name.lower().startswith(f"{each.path.lower()}/")]
        candidates = [(each, name[len(each.path) + 1 :]) for each in named]
        if not named:
            holding = self.database.column("SELECT repo FROM jobs WHERE job_id = $id", id=name)
            candidates = [(each, name) for each in self.repositories if each.path in holding]
        found = [job for repository, its_id in candidates if (job := self.store.job(repository, its_id))]
        if not found:
            raise RegreenError(f"No job {name} is stored in the repositories that you may see.")
        if len(found) > 1 and not named:
            raise RegreenError(f"Several repositories have a job {name}. Write OWNER/REPO/{name}.")
        return found[0]

    @cached_property
    def _subject(self) -> StoredJob:
        job = self.job
        if (
            job
            and self.repositories
            and (own := self.store.job(self.repositories[0], job.job_id, job.system))
        ):
            return own
        raise RegreenError("The failed job is not in the history.")
