"""One module for each kind of problem. `detect` reads one kind of job; `combine` joins what all showed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from regreen.insights.combining import by_keys
from regreen.insights.detectors import broken, drift, flaky, incident, runner, security, slowdown, timing
from regreen.insights.watched import Watched
from regreen.records.insights import Kind, Problem


@dataclass(frozen=True, slots=True)
class Detector:
    kind: Kind
    detect: Callable[[Watched], Iterable[Problem]]
    combine: Callable[[Sequence[Problem]], list[Problem]] = by_keys


DETECTORS = (
    Detector(Kind.FLAKY_TEST, flaky.detect, flaky.combine),
    Detector(Kind.BROKEN_BRANCH, broken.detect, broken.combine),
    Detector(Kind.INCIDENT, incident.detect, incident.combine),
    Detector(Kind.DEPENDENCY_DRIFT, drift.detect),
    Detector(Kind.SLOWDOWN, slowdown.detect),
    Detector(Kind.RUNNER, runner.detect),
    Detector(Kind.TIME_OF_DAY, timing.detect),
    Detector(Kind.SECURITY_ALERT, security.detect),
)
