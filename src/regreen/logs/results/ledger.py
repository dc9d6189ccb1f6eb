"""What a log has said so far about each test and suite."""

from collections import defaultdict
from dataclasses import dataclass, field

from regreen.logs.results.suites import suite_of
from regreen.records.testing import Outcome, identify_test

_MOST_ATTEMPTS = 20


@dataclass(slots=True)
class Tally:
    """Every mention of one id, which may stand for several tests."""

    name: str
    failures: dict[int, float | None] = field(default_factory=dict)
    """The seconds that each failed attempt took."""
    failed_for_good: bool = False
    passed_at: int = 0
    """The attempt that passed, or 0."""
    seconds: float | None = None


class Ledger:
    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}
        self.filtered: set[str] = set()
        """Runners that were, or may have been, told to run only some tests."""
        self.commands: set[str] = set()
        """Runners whose command line the log shows."""
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._partial: set[str] = set()

    def note(
        self,
        name: str,
        outcome: Outcome,
        seconds: float | None = None,
        attempt: int = 1,
        *,
        final: bool = True,
    ) -> None:
        """A failure is not `final` when its runner may try again, and would then number the attempt."""
        key = identify_test(name)
        tally = self.tallies.get(key) or self.tallies.setdefault(key, Tally(name))
        attempt = min(attempt, _MOST_ATTEMPTS)
        if outcome.is_failure:
            tally.failures[attempt] = tally.failures.get(attempt) or seconds
            tally.failed_for_good |= final
        elif outcome is Outcome.PASSED and attempt > tally.passed_at:
            tally.name, tally.passed_at, tally.seconds = name, attempt, seconds

    def end_suite(self, runner: str, suite: str, *, whole: bool) -> None:
        (self._whole[runner] if whole else self._partial).add(suite)

    def forget_suites(self) -> None:
        self._whole.clear()

    def finished_suites(self) -> list[str]:
        # Go's output shows no trace of a filter, so only its command line can rule one out.
        doubted = self.filtered | ({"go"} - self.commands)
        whole = {suite for runner, suites in self._whole.items() if runner not in doubted for suite in suites}
        named = {suite_of(tally.name) for tally in self.tallies.values()} if whole else set()
        return sorted(whole - self._partial - named)
