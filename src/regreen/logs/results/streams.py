"""The vocabulary in which rules read what one container or task printed in one step."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from regreen.logs.results.ledger import Ledger
from regreen.logs.view import Stretch, View
from regreen.records.testing import Outcome

_OUTCOMES = {
    **dict.fromkeys(("pass", "passed", "ok", "leak", "flaky", "✓", "✔", "√"), Outcome.PASSED),
    **dict.fromkeys(
        ("skip", "skipped", "ignored", "todo", "xfail", "xpass", "expected failure", "disabled"),
        Outcome.SKIPPED,
    ),
    **dict.fromkeys(("-", "↓", "○ skipped", "✎ todo", "﹣"), Outcome.SKIPPED),
}


class Seen(NamedTuple):
    """A line that a rule matched."""

    match: re.Match[str]
    line: int
    prefix: str
    stretch: Stretch

    @property
    def view(self) -> View:
        return View(self.stretch, self.prefix)

    @property
    def outcome(self) -> Outcome:
        """From the group `outcome`. A word that is not known to be harmless is a failure."""
        return _OUTCOMES.get(self.match["outcome"].lower(), Outcome.FAILED)

    @property
    def seconds(self) -> float | None:
        groups = self.match.groupdict()
        if not (time := groups.get("time")):
            return None
        return float(time) / {"ms": 1000, "m": 1 / 60}.get(groups.get("unit") or "s", 1)


@dataclass(slots=True)
class Stream:
    ledger: Ledger
    replaying: bool = False
    """True while the output comes from a cache."""
    retries: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each runner, how often its current run has failed each test."""
    heading: defaultdict[str, str] = field(default_factory=lambda: defaultdict(str))
    """For each runner, the file, test or section that its next lines belong to."""
    pending: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each runner, the suites or tests that a later line will settle."""
    collected: int = -1
    """How many tests pytest's dots must add up to."""
    rerunning: bool = False
    """True when pytest runs only the tests that failed last time."""
    dots: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each of pytest's files showed each letter."""
    unplaced: list[Seen] = field(default_factory=list)
    """Go's results, which wait for the line that names their package."""
    leaves: list[Seen] = field(default_factory=list)
    """Lines that are tests only if a runner's summary follows."""
    report_start: int = 0
    report_end: int = 0
    """RSpec's outline lies between these two lines."""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    pattern: str
    read: Callable[[Stream, Seen], object]


TIME = r"(?P<time>\d{1,9}(?:\.\d+)?)"
TIME_AND_UNIT = rf"{TIME} ?(?P<unit>ms|s|m)"


def named(stream: Stream, seen: Seen) -> None:
    """The whole result is on this line."""
    stream.ledger.note(seen.match["test"], seen.outcome, seen.seconds)


def heading_of(runner: str) -> Callable[[Stream, Seen], None]:
    return lambda stream, seen: stream.heading.update({runner: seen.match["heading"]})


def pending_in(runner: str) -> Callable[[Stream, Seen], None]:
    return lambda stream, seen: stream.pending[runner].add(seen.match["pending"])


def count_of(word: str, summary: str) -> int:
    match = re.search(rf"\b(\d{{1,9}}) {word}", summary)
    return int(match[1]) if match else 0
