"""What went wrong in one job, and whose problem it is."""

from dataclasses import dataclass
from enum import StrEnum


class Category(StrEnum):
    TEST = "test"
    LINT = "lint"
    FORMAT = "format"
    TYPE = "type"
    BUILD = "build"
    DEPENDENCY = "dependency"
    INFRA = "infra"
    TIMEOUT = "timeout"
    CONFIG = "config"
    SECURITY = "security"
    OTHER = "other"


class VerdictKind(StrEnum):
    """In the order in which a job takes the verdicts of its failures."""

    OWN_CHANGE = "own_change"
    UNKNOWN = "unknown"
    BASE_BROKEN = "base_broken"
    DEPENDENCY = "dependency"
    INFRA = "infra"
    FLAKY = "flaky"

    @property
    def excuses(self) -> bool:
        return self not in (VerdictKind.OWN_CHANGE, VerdictKind.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Line:
    number: int | None
    """Counts `\\n` from 1 in the log as given. None for text that no log line holds."""
    text: str


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    first_line: int
    last_line: int
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Signature:
    digest: str
    version: int
    generic: bool
    """True when unrelated failures share this wording ("exit code 1"): never match on such a signature."""


@dataclass(frozen=True, slots=True)
class Failure:
    """One failed test, or one error outside any test."""

    message: str
    """Redacted. The signature is computed from this, `test` and `file` alone."""
    category: Category
    signature: Signature
    test: str | None = None
    file: str | None = None
    line: int | None = None
    log_line: int | None = None
    outage: str | None = None
    """The kind of infrastructure trouble that this failure shows, if any: `disk`, `network` and so on."""


@dataclass(frozen=True, slots=True)
class FoldedJob:
    """A job that adds nothing to another's failure."""

    name: str
    reason: str
    """`same_failure`, `cancelled`, `gate`, or `not_read` when there were too many to fetch."""
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    text: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: VerdictKind
    summary: str
    next_step: str
    evidence: tuple[Evidence, ...] = ()
    culprit: str | None = None
    """The full SHA of the commit that broke the base, where one commit can be named."""
    of_failures: tuple["Verdict", ...] = ()
    """For a job: the verdict on each of its failures, in their order."""
    record: str | None = None
    """How verdicts of this kind have fared in this repository."""


@dataclass(frozen=True, slots=True)
class KnownProblem:
    """An insight that a failure matches."""

    id: str
    title: str
    state: str
    last_fix: str | None = None
    """How it ended when it last did, in words."""
    note: str | None = None
    """The latest that anyone added."""
    kind: str = ""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What one failed job's own output says, before any history is consulted."""

    name: str
    category: Category
    failures: tuple[Failure, ...]
    """The headline's failure first."""
    step: Step | None = None
    headline: Line | None = None
    excerpt: tuple[Line, ...] = ()
    core: tuple[Line, ...] = ()
    """The part of the excerpt that is the error itself, without the context around it."""
    tool: str | None = None
    missing: str | None = None
    """Set when the cause is not in the log: how to capture it next time."""
    advice: str | None = None
    """What usually mends this kind of error."""
    is_convincing: bool = True
    """False when no line plainly reads as an error, so that the headline is a guess."""
    follows_others: bool = False
    """True for a cancelled job, or a gate that only reports the failure of other jobs."""
    url: str | None = None
    required: bool = False
    allowed_to_fail: bool = False
    folded: tuple[FoldedJob, ...] = ()
    verdict: Verdict | None = None
    """Set once the history has been consulted."""
    insights: tuple[KnownProblem, ...] = ()

    @property
    def failed_tests(self) -> list[str]:
        return list(dict.fromkeys(failure.test for failure in self.failures if failure.test))

    def fails_like(self, other: "Diagnosis") -> bool:
        signatures = {failure.signature for failure in self.failures}
        specific = not any(signature.generic for signature in signatures)
        return specific and signatures == {failure.signature for failure in other.failures}
