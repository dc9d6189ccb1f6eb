"""What a patch can do to make a check easier to pass."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    SKIP = "skip"
    EXPECTED_FAILURE = "expected_failure"
    DELETED_TEST = "deleted_test"
    DELETED_ASSERTION = "deleted_assertion"
    LOOSENED_ASSERTION = "loosened_assertion"
    SUPPRESSION = "suppression"
    IGNORED_FAILURE = "ignored_failure"
    REMOVED_CHECK = "removed_check"
    LOWERED_THRESHOLD = "lowered_threshold"
    WIDENED_IGNORE = "widened_ignore"


@dataclass(frozen=True, slots=True, order=True)
class Weakening:
    path: str
    line: int
    """In the new file; for something that was removed, in the old one."""
    kind: Kind
    reason: str
    """One short line. It quotes the patch, redacted."""
