"""Whether a build may pass: only if every failure is a quarantined test failing in its known way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from regreen.quarantine.entries import Entry
from regreen.quarantine.failing import Failing, Run, is_generic
from regreen.records.testing import identify_test


class Status(StrEnum):
    QUARANTINED = "quarantined"
    NEW = "new"
    DIFFERENT = "different"
    EXPIRED = "expired"
    GENERIC = "generic"
    CRASH = "crash"


@dataclass(frozen=True, slots=True)
class Ruling:
    failing: Failing
    status: Status
    entry: Entry | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    rulings: list[Ruling]
    doubts: list[tuple[str, str]]
    """The name of a log or report, and why it cannot be trusted to show every failure."""

    @property
    def ok(self) -> bool:
        return not self.doubts and all(each.status is Status.QUARANTINED for each in self.rulings)


def decide(runs: Sequence[Run], entries: Sequence[Entry], today: date) -> Decision:
    by_test = defaultdict(list)
    for entry in entries:
        by_test[identify_test(entry.test)].append(entry)
    rulings: dict[object, Ruling] = {}
    for failing in (failing for run in runs for failing in run.failures):
        test = identify_test(failing.test)
        ruling = _rule(failing, by_test[test], today)
        # The same failure in a log and in its report is one.
        rulings.setdefault((test, ruling.status, ruling.entry, failing.error.partition("\n")[0]), ruling)
    return Decision(list(rulings.values()), [(run.name, doubt) for run in runs for doubt in run.doubts])


def _rule(failing: Failing, entries: list[Entry], today: date) -> Ruling:
    if failing.crashed:
        return Ruling(failing, Status.CRASH)
    if not entries:
        return Ruling(failing, Status.NEW)
    alike = [entry for entry in entries if failing.is_like(entry.test, entry.error)]
    specific = [entry for entry in alike if not is_generic(entry.error)]
    if not specific:
        vague = alike or is_generic(failing.error)
        return Ruling(failing, Status.GENERIC if vague else Status.DIFFERENT, (alike or entries)[0])
    entry = max(specific, key=lambda entry: entry.expires)
    return Ruling(failing, Status.QUARANTINED if today <= entry.expires else Status.EXPIRED, entry)
