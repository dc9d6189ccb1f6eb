"""The lines by which test runners begin, count their failures, and give up."""

from dataclasses import dataclass
from enum import Enum, auto


class Says(Enum):
    BEGAN = auto()
    ENDED = auto()
    ENDED_THEN_LISTS = auto()
    """The failures are described below the count."""
    BROKE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Sign:
    """In an ending, the group `counts` holds the numbers; `failed` matches if it has none but failed."""

    says: Says
    pattern: str
    meaning: str = ""


def _broke(meaning: str, *patterns: str) -> list[Sign]:
    return [Sign(Says.BROKE, pattern, meaning) for pattern in patterns]


PYTEST_ENDED = Sign(
    Says.ENDED, r"^(?:=+ )?(?P<counts>\d+ [a-z ]+(?:, \d+ [a-z ]+)*|no tests ran) in [\d.]+ ?s"
)
SIGNS = (
    *_broke(
        "the run stopped early, so some tests did not run",
        r"^!{3,} .* !{3,}$",
        r"^Test Suites: \d+ failed, (?:\d+ passed, )?\d+ of \d+ total",
        r"^  [1-9]\d* (?:did not run|interrupted)$",
        r"^warning: \d+/\d+ tests? (?:were|was) not run",
        r"^\[INFO\] .* \.+ ?SKIPPED$",
        r"^(?:ℹ|#) cancelled [1-9]",
        r"^(?:KeyboardInterrupt|Bail out!)",
        r"^Test run (?:was )?(?:aborted|canceled)|The active test run was aborted",
    ),
    *_broke(
        "the run crashed or was killed",
        r"^(?:INTERNALERROR>|\++ Timeout \++$|panic: |FATAL ERROR: |\[gw\d+\] node down|Killed$|Terminated$)",
        r"Fatal Python error: |Segmentation fault|\(core dumped\)|\d+ Killed  |\(signal: \d+, SIG",
        r"(?:exit code|exit status|exited with(?: code| status)?):? (?:124|13[0-9]|143)\b",
        r"The forked VM terminated|There was a timeout in the fork|finished with non-zero exit value",
        r"^\s*(?:SIG[A-Z]+|ABORT) \[",
        r"^(?:==\d+==ERROR: |WARNING: DATA RACE)",
    ),
    *_broke(
        "something failed outside the tests",
        r"^FAIL\s+\S+ \[(?:build|setup) failed\]",
        r"^(?:FAIL Required test coverage|(?:ERROR: )?Coverage failure: |ERROR: Coverage for "
        r"|Jest: .*threshold)",
        r"^ +Errors  [1-9]\d* errors?",
        r"^\d+ examples?, .*errors? occurred outside",
        r"^  [1-9]\d* errors? (?:was|were) not a part of any test",
        r"^ *(?:● Test suite failed to run|[1-9]\d* errors?$)",
        r"^ImportError while loading conftest",
        r"^FAILED \(.*unexpected successes",
    ),
    Sign(Says.BEGAN, r"^(?:=+ test session starts =+|running \d+ tests?|Running \d+ tests? using .*)$"),
    Sign(Says.BEGAN, r"^(?: RUN  v\d|\[==========\] Running \d)"),
    PYTEST_ENDED,
    Sign(Says.ENDED, r"^FAILED \((?P<counts>.*=\d+)\)$"),  # unittest
    Sign(Says.ENDED, r"^Ran (?P<counts>\d+ tests?) in [\d.]+s$"),
    Sign(Says.ENDED, r"^ *Tests:? +(?P<counts>\d+ [a-z]+.*(?:total|\(\d+\)))$"),  # jest, vitest
    Sign(Says.ENDED, r"^(?:(?P<failed>FAIL)|ok )\s+\S+\s+(?:[\d.]+s|\(cached\))"),  # Go
    Sign(Says.ENDED, r"^test result: \w+\. (?P<counts>\d+ passed; \d+ failed)"),  # Cargo
    Sign(Says.ENDED_THEN_LISTS, r"^ *Summary \[.*\] (?P<counts>\d+ tests? run: .*)"),  # nextest
    Sign(
        Says.ENDED,
        r"^(?:\[\w+\] )?(?P<counts>Tests run: \d+, Failures: \d+, Errors: \d+), Skipped: "
        r"\d+(?:, Flakes: \d+)?$",
    ),
    Sign(Says.ENDED, r"^(?P<counts>\d+ tests? completed, \d+ failed)"),  # Gradle
    Sign(Says.ENDED, r"^BUILD SUCCESSFUL in "),
    Sign(
        Says.ENDED_THEN_LISTS, r"^  (?P<counts>\d+ (?:failing|passing \(.*\)|failed|passed \(.*\)))$"
    ),  # mocha, Playwright
    Sign(Says.ENDED_THEN_LISTS, r"^(?:ℹ|#) (?P<counts>(?:fail|pass) +\d+)$"),  # node, tape
    Sign(Says.ENDED, r"^ (?P<counts>\d+ (?:fail|pass))$"),  # Bun
    Sign(
        Says.ENDED_THEN_LISTS, r"^(?P<counts>\d+ (?:examples?|runs|tests), .*\d+ failures?.*)"
    ),  # RSpec, minitest
    Sign(
        Says.ENDED, r"^(?:OK \(|(?:Passed|Failed)! +- )(?P<counts>\d+ tests?|Failed: .*Passed: +\d+)"
    ),  # PHPUnit, .NET
    Sign(Says.ENDED, r"^(?P<counts>Tests: \d+, Assertions: .*)"),
    Sign(Says.ENDED_THEN_LISTS, r"^\d+% tests passed, (?P<counts>\d+ tests? failed out of \d+)"),  # CTest
    Sign(Says.ENDED_THEN_LISTS, r"^\[  (?P<counts>(?:PASSED|FAILED)  \] \d+) tests?[.,]"),  # GoogleTest
)
