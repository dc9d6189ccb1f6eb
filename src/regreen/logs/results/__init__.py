"""The test results that a log names, and the suites whose passes it leaves unnamed."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from regreen.logs.log import Log
from regreen.logs.results.ledger import Ledger, Tally
from regreen.logs.results.reading import read_ledger
from regreen.logs.results.suites import suite_of
from regreen.records.failures import Failure
from regreen.records.testing import Outcome, TestResult, identify_test

__all__ = ["finished_suites", "results_in", "suite_of"]

_ledgers: WeakKeyDictionary[Log, Ledger] = WeakKeyDictionary()


def results_in(log: Log, failures: Sequence[Failure]) -> list[TestResult]:
    """One result for each attempt. A name that failed is a pass only if its runner says it was retried."""
    tallies = _ledger(log).tallies
    failed: dict[str, Failure] = {}
    for failure in failures:
        if failure.test:
            failed.setdefault(identify_test(failure.test), failure)
    results = [result for key, failure in failed.items() for result in _failed(failure, tallies.get(key))]
    return results + [
        result for key, tally in tallies.items() if key not in failed for result in _rest(tally)
    ]


def finished_suites(log: Log) -> list[str]:
    """The suites in which every test ran and passed, though the log does not name them."""
    return _ledger(log).finished_suites()


def _ledger(log: Log) -> Ledger:
    if log not in _ledgers:
        _ledgers[log] = read_ledger(log)
    return _ledgers[log]


def _failed(failure: Failure, tally: Tally | None) -> Iterator[TestResult]:
    name = failure.test or ""
    tried = tally.failures if tally else {}
    last = max(tried, default=1)
    for attempt in range(1, last):
        yield TestResult(name, Outcome.FAILED, attempt, tried.get(attempt))
    yield TestResult(name, Outcome.FAILED, last, tried.get(last), failure.file, failure.line, failure.message)


def _rest(tally: Tally) -> Iterator[TestResult]:
    """A failure that no diagnosis or retry confirms may be expected, or quoted: it gives nothing."""
    if tally.failed_for_good or (tally.failures and tally.passed_at <= max(tally.failures)):
        return
    for attempt in range(1, tally.passed_at):
        yield TestResult(tally.name, Outcome.FAILED, attempt, tally.failures.get(attempt))
    if tally.passed_at:
        yield TestResult(tally.name, Outcome.PASSED, tally.passed_at, tally.seconds)
    else:
        yield TestResult(tally.name, Outcome.SKIPPED)
