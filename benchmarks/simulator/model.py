"""What a simulated repository is made of."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple


class Test(NamedTuple):
    module: str
    case: str


@dataclass(frozen=True)
class Symptom:
    """What a failure looks like. Unrelated causes may look the same."""

    stage: str
    """In the order a job meets them: `runner`, `install`, `script`, `lint`, `test`, `upload`."""
    form: str
    """In a test: `mismatch`, `raised`, `timeout` or `hang`. Elsewhere, a key of the log's wordings."""
    words: tuple[str, ...] = ()
    test: Test | None = None
    """For a lint error, only its module matters."""
    package: str | None = None
    """The installed package that the stack trace passes through."""


@dataclass(frozen=True)
class JobKind:
    check: str = "test"
    system: str = "ubuntu-latest"
    older_toolchain: bool = False
    shard: int = 0
    shards: int = 1
    in_matrix: bool = False

    @property
    def family(self) -> tuple[str, str, bool]:
        """Jobs of one family run the same checks in the same surroundings."""
        return self.check, self.system, self.older_toolchain


@dataclass(eq=False)
class Cause:
    symptom: Symptom
    only_in: JobKind | None = field(default=None, kw_only=True)


@dataclass(eq=False)
class Fault(Cause):
    """Lives in commits, and fails every time."""

    bump: tuple[str, str] | None = None
    """The package and version, when the fault is an upgrade."""


@dataclass(eq=False)
class Flake(Cause):
    rate: float


@dataclass(eq=False)
class Outage(Cause):
    """Hits every job for as long as it is among the world's troubles."""


@dataclass(eq=False)
class BadRunner(Cause):
    runner: str


@dataclass(eq=False)
class Nightly(Cause):
    """Hits every job that starts in this hour of the day."""

    hour: int


@dataclass(eq=False)
class BadRelease(Cause):
    package: str
    version: str


@dataclass(eq=False)
class MissingSetting(Cause):
    """A secret or permission, named by the symptom's first word."""


@dataclass(eq=False)
class Commit:
    sha: str
    parents: tuple["Commit", ...]
    author: str
    time: datetime
    message: str
    files: tuple[str, ...]
    faults: tuple[Fault, ...] = ()


@dataclass(eq=False)
class Pull:
    number: int
    branch: str
    author: str
    files: tuple[str, ...]
    faults: tuple[Fault, ...]
    base: Commit
    head: Commit
    stacked_on: "Pull | None" = None


@dataclass(eq=False)
class Execution:
    job_id: int
    run_id: int
    attempt: int
    kind: JobKind
    commit: Commit
    base: Commit
    """On main, the commit's parent."""
    pull: Pull | None
    head: Commit
    started: datetime
    completed: datetime
    installed: dict[str, str]
    tests: tuple[Test, ...]
    causes: tuple[Cause, ...]
    """Only those that showed: an early failure hides the later ones."""
    runner: str = ""
    cold_seconds: int | None = None
    """What the install lost to a cache that missed. None where the repository has no cache."""
    vulnerable: tuple[str, ...] = ()

    @property
    def branch(self) -> str:
        return self.pull.branch if self.pull else "main"

    @property
    def symptoms(self) -> list[Symptom]:
        return [cause.symptom for cause in self.causes]

    @property
    def hung(self) -> bool:
        return any(symptom.form == "hang" for symptom in self.symptoms)


@dataclass(frozen=True)
class Style:
    """A repository's test runner, its habits, and the optional facts that its history records."""

    stack: str
    commit_rows: bool = True
    authors: bool = True
    changed_files: bool = True
    reports: bool = False
    tests_merges: bool = True
    goes_on: bool = False
    """More traffic follows the judged jobs."""


@dataclass(frozen=True)
class Truth:
    repo: str
    job_id: str
    scenario: str
    kind: str
    culprit: str | None
    also_right: frozenset[str]
    is_real_fault: bool
    only_range_known: bool = False
    """The culprit or its parent never ran the check, so naming no commit is right too."""
    setting: str | None = None
    """What the next step must name."""
