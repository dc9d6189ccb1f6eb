"""Decides which of a failing step's errors is the cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2

from regreen.logs.baseline import Familiar
from regreen.logs.failed_tests import FailedTest, failed_tests
from regreen.logs.findings import Finding
from regreen.logs.log import Log
from regreen.logs.marks import Mark, find_marks
from regreen.logs.rules import Role
from regreen.logs.view import Stretch

CONVINCING = 40
"""A score from which a line is taken as an error, not as a guess."""

_SURVIVED = 24
_SAME_BURST = 12
_SAME_RUN = 400
_OUTAGE_REACH = 30


@dataclass(eq=False)
class Scene:
    """The errors in one stretch of a log, ranked."""

    stretch: Stretch
    marks: list[Mark]
    scores: dict[Mark, float]
    tests: list[FailedTest]
    cause: Finding | None = None

    @property
    def bounds(self) -> range:
        return self.stretch.bounds

    @property
    def score(self) -> float:
        return max(self.scores.values(), default=-100)

    def finding(self, mark: Mark) -> Finding:
        return Finding(self.stretch, mark)

    def ranked(self) -> list[Mark]:
        return sorted(self.scores, key=self.scores.__getitem__, reverse=True)


def examine(log: Log, bounds: range, familiar: Familiar | None = None) -> Scene:
    stretch = Stretch(log, bounds)
    marks = find_marks(stretch)
    if familiar:
        suspicious = {m: log.line(m.line) for m in marks if m.rule.role not in (Role.SUCCESS, Role.RECOVERED)}
        usual = set(familiar(set(suspicious.values())))
        marks = [mark for mark in marks if suspicious.get(mark) not in usual]
    mentions = [Finding(stretch, mark) for mark in marks if mark.rule.role >= Role.TEST]
    tests, excused = failed_tests(mentions)
    retried = {number for mention in excused for number, _ in mention.lines}
    named = {mention.mark for test in tests for mention in test.mentions}
    marks = [m for m in marks if m in named or (m.rule.role < Role.TEST and m.line not in retried)]
    scene = Scene(stretch, marks, _scores(marks, bounds), tests)
    scene.cause = _cause(scene)
    return scene


def _scores(marks: Sequence[Mark], bounds: range) -> dict[Mark, float]:
    """A step stops at the error that kills it, so wording alone counts for less the further from the end."""
    scores: dict[Mark, float] = {}
    finished_well: set[str] = set()
    end = next((m.line for m in reversed(marks) if m.rule.role is Role.EPILOGUE), bounds.stop)
    end = end if bounds.stop - end < 200 else bounds.stop
    for mark in reversed(marks):
        role = mark.rule.role
        source = mark.prefix if mark.prefix.endswith(": ") else ""
        if role is Role.SUCCESS:
            finished_well.add(source)
            continue
        distance = abs(end - mark.line)
        if role is Role.TEST:
            scores[mark] = mark.rule.strength
            continue
        fade = 3 * log2(1 + distance / 60) if role is Role.ERROR else 7 * log2(1 + distance / 25)
        scores[mark] = mark.rule.strength - fade - (_SURVIVED if source in finished_well else 0)
    return scores


def _cause(scene: Scene) -> Finding | None:
    if scene.tests:
        findings = (test.finding for test in scene.tests[:20])
        return next((f for f in findings if f.headline.number != f.mark.line), scene.tests[0].finding)
    if not scene.scores:
        return None
    best = _first_of_its_kind(scene, max(scene.scores, key=scene.scores.__getitem__))
    return scene.finding(_outage_behind(scene, best) or best)


def _first_of_its_kind(scene: Scene, best: Mark) -> Mark:
    """The first real error outranks its consequences: walk back while errors follow closely on each other."""
    first = best
    floor = scene.scores[best] - (14 if best.rule.role is Role.ERROR else 6)
    for mark in reversed(scene.marks[: scene.marks.index(best)]):
        if first.line - mark.line > _SAME_RUN:
            break
        same_tool = mark.rule.role is Role.ERROR and mark.tool is best.tool
        as_strong = mark.rule.strength >= first.rule.strength and scene.scores.get(mark, -100) >= floor
        if as_strong and (same_tool or first.line - mark.line <= _SAME_BURST):
            first = mark
    return first


def _outage_behind(scene: Scene, cause: Mark) -> Mark | None:
    """ "No matching distribution" after a failed connection is the network's doing."""
    if cause.outage or not (cause.rule.symptom or cause.rule.role <= Role.SUMMARY):
        return None
    last = scene.finding(cause).lines[-1][0]
    vague = cause.rule.symptom or cause.rule.role is not Role.CLUE
    first = cause.line - _OUTAGE_REACH if vague else cause.line
    nearby = [mark for mark in scene.marks if mark.outage and first <= mark.line <= last]
    return next((mark for mark in nearby if mark.rule.role is not Role.WARNING or cause.rule.symptom), None)
