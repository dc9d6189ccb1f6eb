"""What insights need that no job holds: the code host's alerts, and who owns which files."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import TypeAdapter

from regreen.errors import RegreenError
from regreen.providers.protocol import CodeHost
from regreen.providers.targets import current_checkout
from regreen.quarantine.files import checkout_root
from regreen.quarantine.owners import PLACES, owners_of
from regreen.records.alerts import Alert
from regreen.records.history import Repository
from regreen.records.insights import Kind, Problem
from regreen.state import State

_ALERTS, _OWNERS, _FETCHED = "security_alerts", "code_owners", "outside_fetched"
_FRESH_SECONDS = 600
_ALERT_LIST = TypeAdapter(list[Alert])
_MOST_OWNERS = 3


@dataclass(frozen=True, slots=True)
class Outside:
    alerts: list[Alert]
    code_owners: str

    @classmethod
    def of(cls, state: State, repository: Repository) -> "Outside":
        alerts = _ALERT_LIST.validate_python(state.cursor(repository, _ALERTS) or [])
        return cls(alerts, state.cursor(repository, _OWNERS) or "")

    @property
    def latest(self) -> datetime:
        return max((each.created_at for each in self.alerts), default=datetime.fromtimestamp(0, UTC))

    def owners(self, problem: Problem) -> tuple[str, ...]:
        """The culprit's author, then the owners of the files that fail, or else of those that it changed."""
        culprit = problem.spells[-1].culprit
        files = problem.files[:3] or (culprit.files if culprit else ())
        if problem.kind in (Kind.INCIDENT, Kind.RUNNER, Kind.TIME_OF_DAY) or not files:
            files = (".github/workflows/ci.yml",)
        teams = (
            [owner for file in files for owner in owners_of(self.code_owners, file)]
            if self.code_owners
            else []
        )
        return tuple(dict.fromkeys(filter(None, (culprit.author if culprit else "", *teams))))[:_MOST_OWNERS]


def fetch_outside(state: State, repository: Repository, host: CodeHost) -> None:
    """What cannot be read now stays as it was last read."""
    if 0 <= time.time() - (state.cursor(repository, _FETCHED) or 0) < _FRESH_SECONDS:
        return
    state.update_cursor(repository, _FETCHED, lambda _: time.time())
    if (alerts := host.security_alerts()) is not None:
        state.update_cursor(repository, _ALERTS, lambda _: _ALERT_LIST.dump_python(alerts, mode="json"))
    try:
        texts = (host.file(place, repository.default_branch) for place in PLACES)
        _keep_code_owners(state, repository, next((each for each in texts if each is not None), b""))
    except RegreenError:
        return


def read_checkout(state: State, repositories: Sequence[Repository]) -> None:
    """A repository that was only imported has no host to ask, but this may be a checkout of it."""
    files = [checkout_root() / place for place in PLACES]
    if (file := next((each for each in files if each.is_file()), None)) and (checkout := current_checkout()):
        for each in repositories:
            if not each.host and each.path.lower() == checkout.path.lower():
                _keep_code_owners(state, each, file.read_bytes())


def _keep_code_owners(state: State, repository: Repository, content: bytes) -> None:
    text = content.decode("utf-8-sig", errors="replace").replace("\0", "")
    if text != (state.cursor(repository, _OWNERS) or ""):
        state.update_cursor(repository, _OWNERS, lambda _: text)
