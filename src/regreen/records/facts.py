"""What the history knows about one kind of job: all that a verdict may rest on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from regreen.records.failures import Failure
from regreen.records.history import Commit, Job
from regreen.records.testing import Outcome

Versions = Mapping[tuple[str, str], str]
"""From ecosystem and name to the version that a job installed."""


class Attempt(NamedTuple):
    outcome: Outcome
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class Execution:
    job: Job
    failures: tuple[Failure, ...] = ()
    tool: str = ""
    failed_step: str = ""
    follows_others: bool = False


@dataclass(frozen=True, slots=True)
class Facts:
    """The functions are for what few verdicts need. They are asked only about jobs that are listed here."""

    default_branch: str
    executions: Sequence[Execution]
    """Of this job and its shards, in the order in which they started."""
    other_failures: Sequence[Execution]
    """Failed jobs of other kinds."""
    commits: Mapping[str, Commit]
    mainline: Mapping[str, datetime]
    """The default branch's commits that ran any job, in the order in which they first did."""
    attempts: Callable[[str], Mapping[str, Sequence[Attempt]]]
    """From a test's name to its attempts in each job, by job id."""
    installed: Callable[[Collection[str]], Mapping[str, Versions]]
    """From job ids to what each installed."""
    passed_step: Callable[[str], Collection[str]]
    """From a step's name to the ids of the jobs in which it passed."""

    def as_of(self, moment: datetime) -> "Facts":
        """What was known then."""
        return replace(
            self,
            executions=[each for each in self.executions if each.job.completed_at <= moment],
            other_failures=[each for each in self.other_failures if each.job.completed_at <= moment],
            commits={
                sha: each for sha, each in self.commits.items() if (each.committed_at or moment) <= moment
            },
            mainline={sha: began for sha, began in self.mainline.items() if began <= moment},
        )
