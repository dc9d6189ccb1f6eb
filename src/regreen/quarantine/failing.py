"""How a test failed, in words that a log and a report of the same failure share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Self

from regreen.logs.signatures import normalise, sign
from regreen.records.testing import identify_test
from regreen.reports.messages import UNRECORDED_ATTEMPT, summarise

_MOST_VALUES = 6
_VALUES_WITHIN = 12
_DECORATION = re.compile(
    r"^(?:E(?: +|$)|> +|(?:FAILED|ERROR) \S+::.*? - )?(?:[Ee]rror:\s+|AssertionError: (?=assert ))?"
)
_VALUE = re.compile(
    r"(?i:expected|received|actual|left|right|got|want|but|which is)\b.{0,20}?:|[-+] ?(?!where |and )[^-+\s]"
)
_FRAME = re.compile(r"at \S|❯ |File \"|\S+:\d+:?( in \S+| \w+)?$|[\^~]+$|Test: |Error Trace:")
_GO_REPORT = re.compile(r"\w+_test\.go:\d+: \S")
_PYTHON = re.compile(r"(?m)^E {2,}\S|Traceback \(most recent call last\)")
_VAGUE = re.compile(
    r"[\w.$]*(Error|Exception|Failed\w*|Failure):?( at \S+| null)?|assert (not )?(False|True|None|0)"
    r"|AssertionError: (False is not true|True is not false)|expect\(\w+\)\.[\w.]+\(\w*\)( // .*)?"
    r"|assertion `.*` failed|(FAILED|ERROR) \S+|failed without a message|[-+] (Expected|Received).*"
    rf"|{re.escape(UNRECORDED_ATTEMPT)}"
)
_CRASH = re.compile(
    r"^panic: |crashed while running|^collection failure|^internal error|names no failed test"
    r"|Test suite failed to run|Segmentation fault|SIG(SEGV|ABRT|KILL|BUS)|\[(build|setup) failed\]"
    r"|Failed to import test module|Jest worker encountered|(?i:worker process exited)|OutOfMemoryError"
    r"|\"(before|after) (all|each)\" hook"
)
_NOT_A_TEST = re.compile(r"\S+\.(py|[cm]?[jt]sx?)|\(unnamed\)|(\S+\.)?(setUpClass|setUpModule|TestMain)")


@dataclass(frozen=True, slots=True)
class Failing:
    test: str
    error: str
    """The error's line, and then those that tell it from others of its kind."""
    lines: frozenset[str]
    """All that was printed about it, normalised."""
    crashed: bool
    file: str | None = None

    @classmethod
    def of(cls, test: str, message: str, detail: str = "", file: str | None = None) -> Self:
        detail = detail or message
        lines = _tidy(detail.split("\n"))
        raised = summarise(test, message.partition("\n")[0] if "\nE  " not in detail else "", detail)
        head = "".join(_tidy([raised if _PYTHON.search(detail) else message.partition("\n")[0]]))
        # pytest cuts its summary to the terminal's width.
        head = "" if re.match(r"(FAILED|ERROR) .*\.\.\.$", message) else head
        head, at = _find(head, lines)
        error = [head, *_values(lines[at:]), *filter(_GO_REPORT.match, lines)] if at is not None else [head]
        if at and _PYTHON.search(detail) and all(map(_VAGUE.fullmatch, error)):
            error += _statement_that_raised(lines[:at])
        crashed = _NOT_A_TEST.fullmatch(test) or any(map(_CRASH.search, [message, head, *lines[:3]]))
        return cls(
            test,
            "\n".join(dict.fromkeys(error)),
            frozenset(map(normalise, [head, *lines])),
            bool(crashed),
            file,
        )

    def is_like(self, test: str, error: str) -> bool:
        known, mine = comparable(error), comparable(self.error)
        further = {normalise(line) for line in self.error.split("\n") if _GO_REPORT.match(line)}
        # A traceback also shows the statements that passed, so being among its lines is not enough.
        is_by_statement = len(mine) == 2 and _VAGUE.fullmatch(self.error.partition("\n")[0])
        return (
            (known == mine or not is_by_statement or len(known) == 1)
            and identify_test(test) == identify_test(self.test)
            and known[:1] == mine[:1]
            and further <= set(known) <= self.lines
        )


@dataclass
class Run:
    """What one log or report shows."""

    name: str
    failures: list[Failing] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    has_tests: bool = False


def comparable(error: str) -> list[str]:
    """Its lines, without what differs between two runs of one failure."""
    return [normalise(line) for line in _tidy(error.split("\n"))]


def is_generic(error: str) -> bool:
    """Whether unrelated failures of one test would read the same."""
    return all(_VAGUE.fullmatch(line) or sign(line).generic for line in _tidy(error.split("\n")))


def _tidy(lines: Iterable[str]) -> list[str]:
    return list(filter(None, (" ".join(_DECORATION.sub("", line.strip()).split()) for line in lines)))


def _find(head: str, lines: list[str]) -> tuple[str, int | None]:
    """A report's message may be several lines joined: this gives the first of them, and its place."""
    if head in lines:
        return head, len(lines) - 1 - lines[::-1].index(head)
    for at, line in enumerate(lines):
        if head.startswith(f"{line} ") and " ".join(lines[at : at + 4]).startswith(head.removesuffix("…")):
            return line, at
    return head, None


def _values(lines: list[str]) -> list[str]:
    head, *below = lines[: _VALUES_WITHIN + 1]
    below = list(takewhile(lambda line: not _FRAME.match(line), below))
    announced = 3 if head.endswith(":") else 0
    return [line for at, line in enumerate(below) if at < announced or _VALUE.match(line)][:_MOST_VALUES]


def _statement_that_raised(above: list[str]) -> list[str]:
    source = [line for line in above if not _FRAME.match(line) and "self.failureException" not in line]
    checks = [line for line in source[-_MOST_VALUES:] if re.match(r"(self\.)?assert|raise\b", line)]
    is_continued = source and not re.match(r"[\w.]+ = |[\w.]+\(|await ", source[-1])
    return (checks if checks and is_continued else source)[-1:]
