"""A stored job's failed tests, read as the gate will read them."""

from collections.abc import Sequence

from regreen.history import History
from regreen.quarantine.entries import failing_of
from regreen.quarantine.failing import Failing
from regreen.quarantine.logged import log_run
from regreen.records.failures import Failure
from regreen.records.history import LogState
from regreen.records.stored import StoredJob


def failing_in(history: History, stored: StoredJob | None, diagnosed: Sequence[Failure]) -> list[Failing]:
    """From its log where that names them, since a diagnosis keeps only the gist of an error."""
    if stored and stored.log is LogState.STORED:
        with history.log(stored) as log:
            if failures := log_run(log).failures:
                return failures
    return [failing_of(each) for each in diagnosed if each.test]
