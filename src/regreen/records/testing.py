"""Test results, and the identity that a test keeps between a log and a report."""

import re
from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR)


@dataclass(frozen=True, slots=True)
class TestResult:
    """One attempt at one test. A test retried inside a run has one of these per attempt."""

    __test__ = False  # Keeps pytest from collecting this class.

    name: str
    """Fully qualified, as the runner writes it: `tests/test_cart.py::test_total`, `shop.CartTest.total`."""
    outcome: Outcome
    attempt: int = 1
    seconds: float | None = None
    file: str | None = None
    line: int | None = None
    message: str = ""
    """The one line that says what went wrong."""
    detail: str = ""
    inferred: bool = False
    """True for a pass that the job did not name: the test's suite finished with nothing left out."""

    @property
    def id(self) -> str:
        return identify_test(self.name)


_SOURCE_SUFFIX = re.compile(r"\.(?:py|rb|php)(?=::|$)")
_SEPARATORS = re.compile(r"(?:::| [>›] |[\s/\\#$+.])+")
# Gradle's log leaves out the package that its report gives.
_JVM_PACKAGE = re.compile(r"^(?:com|org|net|io|dev|edu|co|me|eu|de|nl|uk|fr|ch|cn)\.(?:[a-z]\w*\.)+(?=[A-Z])")
_ARGUMENTS = re.compile(r"(?<=\w)(?=[\[(])")


def identify_test(name: str) -> str:
    """Reduce a test's name to what its runner's log and its report have in common.

    They differ in separators: pytest logs `tests/test_a.py::test_b` and reports `tests.test_a` with
    `test_b`; jest logs `cart › adds` and reports `cart adds`. Arguments are kept to the letter, since
    `[1.5]` and `[1 5]` are different cases.
    """
    # A title such as `add() › carries` looks like arguments from its bracket on, so `›` has to go first.
    name = name.strip().replace(" › ", " ").removesuffix("()")
    path, *arguments = _ARGUMENTS.split(name, maxsplit=1)
    return _SEPARATORS.sub(".", _SOURCE_SUFFIX.sub("", _JVM_PACKAGE.sub("", path))).strip(".") + "".join(
        arguments
    )
