"""The history as `why` uses it: where it cannot be opened, the answer comes without it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from regreen.errors import RegreenError
from regreen.history import History, open_history
from regreen.records.history import Job, Repository, RepositoryInfo
from regreen.records.runs import FetchedJob
from regreen.settings import Settings
from regreen.state import open_state


@dataclass(slots=True)
class Keeper:
    info: RepositoryInfo
    warnings: list[str] = field(default_factory=list)
    _stack: ExitStack = field(default_factory=ExitStack)
    _opened: tuple[History, Repository] | None = None

    def open(self) -> None:
        with self._forgiving():
            settings = Settings.from_environment()
            history = self._stack.enter_context(open_history(settings))
            with open_state(settings) as state:
                self._opened = history, state.register(self.info)

    def close(self) -> None:
        self._stack.close()

    def printed_when_green(self, job: Job, lines: Collection[str]) -> Collection[str]:
        with self._forgiving():
            if self._opened:
                history, repository = self._opened
                return history.printed_when_green(repository, job.workflow, job.name, lines)
        return ()

    def keep(self, jobs: Iterable[FetchedJob]) -> None:
        with self._forgiving():
            if self._opened:
                history, repository = self._opened
                history.add(
                    repository, {job.bundle.job.job_id: job.bundle for job in jobs if job.complete}.values()
                )

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except RegreenError as error:
            self._opened = None
            self.warnings.append(f"nothing was stored: {error}")
