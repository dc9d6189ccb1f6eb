"""The history as `why` uses it: where it cannot be opened, the answer comes without it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from regreen.errors import RegreenError
from regreen.history import History, open_history
from regreen.logs.redact import redact
from regreen.records.failures import Diagnosis
from regreen.records.history import Attachment, Commit, Conclusion, Job, Repository, RepositoryInfo
from regreen.records.runs import FetchedJob
from regreen.settings import Settings
from regreen.state import State, open_state
from regreen.triage.judging import judge

T = TypeVar("T")


class StoredExecution(NamedTuple):
    run_id: str
    attempt: int
    conclusion: Conclusion
    has_log: bool


@dataclass(slots=True)
class Keeper:
    info: RepositoryInfo
    warnings: list[str] = field(default_factory=list)
    _stack: ExitStack = field(default_factory=ExitStack)
    _state: State | None = None
    _opened: tuple[History, Repository] | None = None

    def open(self) -> None:
        with self._forgiving():
            settings = Settings.from_environment()
            history = self._stack.enter_context(open_history(settings))
            self._state = self._stack.enter_context(open_state(settings))
            self._opened = history, self._state.register(self.info)

    def close(self) -> None:
        self._stack.close()

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    def printed_when_green(self, job: Job, lines: Collection[str]) -> Collection[str]:
        return self._ask(
            lambda history, repo: history.printed_when_green(repo, job.workflow, job.name, lines), set()
        )

    def executions_like(self, job: Job) -> list[StoredExecution]:
        """Asked once for all runs, since each turn at the embedded store has its price."""

        def read(history: History, repository: Repository) -> list[StoredExecution]:
            rows = history.seeing(repository).rows(
                """
                SELECT run_id, attempt, conclusion, log = 'stored' AS has_log FROM jobs
                WHERE system = $system AND workflow = $workflow AND job = $job
                ORDER BY abs(dateDiff('second', started_at, $near)) LIMIT 5000
                """,
                system=job.system,
                workflow=redact(job.workflow),
                job=redact(job.name),
                near=job.started_at,
            )
            return [StoredExecution(conclusion=Conclusion(row.pop("conclusion")), **row) for row in rows]

        return self._ask(read, [])

    def has_files(self, sha: str) -> bool:
        return self._ask(
            lambda history, repo: sha in history.known_commits(repo, [sha], with_files=True), False
        )

    def keep(self, jobs: Iterable[FetchedJob], commits: Iterable[Commit]) -> None:
        bundles = {
            job.bundle.job.job_id: replace(job.bundle, partial=not job.complete)
            for job in jobs
            if job.complete or isinstance(job.bundle.log, Attachment)
        }

        def add(history: History, repository: Repository) -> None:
            history.add(repository, bundles.values())
            fullest = {each.sha: each for each in sorted(commits, key=lambda each: each.changed_files)}
            with history.turn():
                known = history.known_commits(repository, fullest)
                new = [each for each in fullest.values() if each.changed_files or each.sha not in known]
                history.add_commits(repository, new)

        self._ask(add, None)

    def judge(self, job: Job, diagnosis: Diagnosis) -> Diagnosis:
        state = self._state
        return (
            self._ask(lambda history, repo: judge(history, repo, job, diagnosis, state), diagnosis)
            if state
            else diagnosis
        )

    def _ask(self, question: Callable[[History, Repository], T], otherwise: T) -> T:
        with self._forgiving():
            if opened := self._opened:
                return question(*opened)
        return otherwise

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except RegreenError as error:
            self._opened = None
            self.warnings.append(f"nothing was stored: {error}")
