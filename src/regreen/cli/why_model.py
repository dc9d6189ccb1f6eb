"""The part of `regreen why` that a model plays. Nothing that goes wrong here may cost the evidence."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from rich.console import Console

from regreen.agent.lone_log import LoneLog
from regreen.cli.output import warn
from regreen.errors import RegreenError
from regreen.explain.files import Explanation
from regreen.logs.log import Log
from regreen.records.failures import Diagnosis
from regreen.verdicts.lone import judge_alone

if TYPE_CHECKING:
    from regreen.agent.reporting import Report
    from regreen.cli.asking import Reach
    from regreen.providers.protocol import Target


def is_unexplained(job: Diagnosis) -> bool:
    """A verdict that blames the change says whose problem it is, but not yet why."""
    return not job.follows_others and not (job.verdict or judge_alone(job)).kind.excuses


class Investigator(ExitStack):
    def __init__(self, budget: float | None) -> None:
        super().__init__()
        self._budget = budget
        self._since = time.time()
        self._logs: dict[object, tuple[Diagnosis, LoneLog]] = {}
        self._alike: dict[object, Report] = {}

    def keep(self, job: Diagnosis, log: Log) -> None:
        """A pipe cannot be read again. Of logs that rank alike, only the first can be asked about."""
        rank = (job.is_convincing, log.layout.ending, log.layout.cut_short)
        if is_unexplained(job) and rank not in self._logs:
            self._logs[rank] = job, LoneLog.of(log, job.headline.number if job.headline else None)

    def as_json(
        self, title: str, explanation: Explanation, place: "Target | str | None"
    ) -> dict[str, object]:
        if found := self._look_into(title, explanation, place):
            return {"investigation": found[1].as_json() | {"job": found[0].name}}
        return {}

    def print(
        self, screen: Console, title: str, explanation: Explanation, place: "Target | str | None"
    ) -> None:
        screen.file.flush()
        if found := self._look_into(title, explanation, place):
            from regreen.cli.answer_text import print_report

            job, report = found
            heading = "Root cause" if job is explanation.jobs[0] else f"Root cause in {job.name}"
            screen.print()
            print_report(screen, report, heading, job.verdict)

    def _look_into(
        self, title: str, explanation: Explanation, place: "Target | str | None"
    ) -> "tuple[Diagnosis, Report] | None":
        """The first failure that nothing has explained, and what a model makes of it."""
        logs, self._logs = self._logs.values(), {}
        if (job := next(filter(is_unexplained, explanation.jobs), None)) is None:
            return None
        try:
            if place:
                return job, self._with_history(title, job, explanation, place)
            log = next((log for its_job, log in logs if its_job.failures is job.failures), None)
            return job, self._alone(title, job, log)
        except RegreenError as error:
            warn(f"no model was able to look further: {error}")
        except Exception as error:
            warn(f"the investigation broke, which is a bug in regreen: {type(error).__name__}")
        return None

    @cached_property
    def _reach(self) -> "Reach":
        from regreen.cli.asking import Reach

        return self.enter_context(Reach())

    def _alone(self, title: str, job: Diagnosis, log: LoneLog | None) -> "Report":
        from regreen.agent.subjects import Subject, likeness
        from regreen.agentfiles.finding import Occasion

        # Files that are named together are taken to be of one repository.
        if (alike := likeness(job)) and alike in self._alike:
            return replace(self._alike[alike], is_shared=True)
        scope = self._reach.scope([], Occasion(category=job.category))
        with self._reach.desk("why", self._budget, self._since) as desk:
            self._alike[alike] = desk.answer(title, Subject(agent=scope.agent, diagnosis=job), scope, log)
        return self._alike[alike]

    def _with_history(
        self, title: str, job: Diagnosis, explanation: Explanation, place: "Target | str"
    ) -> "Report":
        from regreen.agent.subjects import Subject
        from regreen.agentfiles.finding import Occasion
        from regreen.triage.stored import split_job_name

        reach, host = self._reach, None
        if isinstance(place, str):
            repository, job_id = split_job_name(reach.state, place)
            found = reach.history.job(repository, job_id)
            origin = found.job if found else None
        else:
            host = reach.host(place)
            repository = reach.state.register(host.repository())
            origin = next((its for its, diagnosis in explanation.origins if diagnosis is job), None)
        occasion = Occasion(category=job.category)
        if origin:
            title = f"job:{repository.path}/{origin.job_id}"
            query = "SELECT arrayJoin(changed_files) FROM commits WHERE sha = $sha"
            sha = origin.head_sha or origin.sha
            paths = origin.changed_files or reach.history.seeing(repository).column(query, sha=sha)
            occasion = replace(occasion, branch=origin.branch, workflow=origin.workflow, paths=paths)
        scope = reach.scope([repository], occasion, host)
        with reach.desk("why", self._budget, self._since) as desk:
            return desk.answer(title, Subject(agent=scope.agent, diagnosis=job, job=origin), scope)
