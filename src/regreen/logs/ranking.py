"""Decides which of a failing step's errors is the cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2

from regreen.logs.baseline import Familiar
from regreen.logs.failed_tests import FailedTest, failed_tests
from regreen.logs.findings import Finding
from regreen.logs.last_words import last_words
from regreen.logs.log import Log
from regreen.logs.marks import Mark, Reach, find_marks
from regreen.logs.outages import OUTAGE_REACH, demote_outlived, outage_behind
from regreen.logs.rules import Role
from regreen.logs.view import Stretch
from regreen.records.failures import Category

CONVINCING = 40
"""A score from which a line is taken as an error, not as a guess."""

_SURVIVED = 24
"""What an error loses when the log shows that the job went on."""
_ENDING = 200
_SETTLED = 50
_SAME_BURST = 12
_SAME_RUN = 400
_WORDY = 400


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

    @property
    def is_certain(self) -> bool:
        """A known tool reported the cause in its own format."""
        return self.cause is not None and self.cause.mark.rule.role in (Role.TEST, Role.ERROR)

    def finding(self, mark: Mark) -> Finding:
        return Finding(self.stretch, mark)

    def lines_with(self, role: Role) -> list[int]:
        return [mark.line for mark in self.marks if mark.rule.role is role]


def examine(log: Log, bounds: range, familiar: Familiar | None = None) -> Scene:
    """Wording alone counts for little far from the end, so it is sought there only as a last resort."""
    stretch = Stretch(log, bounds)
    marks = find_marks(stretch, [(Reach.EXACT, bounds)])
    has_tests = any(mark.rule.role is Role.TEST for mark in marks)
    ending = bounds[-(_ENDING // 5 if has_tests else _ENDING) :]
    marks = _merged(find_marks(stretch, [(Reach.STRONG, ending), (Reach.ANY, ending)]), marks)
    scene = _rank(stretch, marks, familiar)
    if ending == bounds or (scene.cause and _is_settled(scene, scene.cause.mark, ending)):
        return scene
    return _rank(
        stretch,
        _merged(find_marks(stretch, [(Reach.STRONG, range(bounds.start, ending.start))]), marks),
        familiar,
    )


def _is_settled(scene: Scene, cause: Mark, ending: range) -> bool:
    if scene.is_certain and not cause.rule.symptom:
        return True
    return scene.score >= _SETTLED and cause.line > ending.start + OUTAGE_REACH


def _merged(some: list[Mark], others: list[Mark]) -> list[Mark]:
    by_line = {mark.line: mark for mark in (*some, *others)}
    return [by_line[line] for line in sorted(by_line)]


def _rank(stretch: Stretch, marks: list[Mark], familiar: Familiar | None) -> Scene:
    stretch.set_landmarks([(mark.line, mark.text) for mark in marks if mark.rule.role is not Role.CLUE])
    marks = _unfamiliar(marks, stretch.log, familiar) if familiar else marks
    tests, excused = failed_tests(
        Finding(stretch, mark) for mark in marks if mark.rule.role in (Role.TEST, Role.RECOVERED)
    )
    retried = {number for mention in excused for number, _ in mention.lines}
    named = {mention.mark for test in tests for mention in test.mentions}
    marks = [m for m in marks if m in named or (m.rule.role < Role.TEST and m.line not in retried)]
    marks = marks if tests else demote_outlived(marks)
    scene = Scene(stretch, marks, _scores(marks, stretch.bounds), tests)
    scene.cause = _cause(scene, familiar)
    return scene


def _unfamiliar(marks: list[Mark], log: Log, familiar: Familiar) -> list[Mark]:
    texts = {m: log.line(m.line) for m in marks if m.rule.strength or m.outage}
    usual = set(familiar(set(texts.values())))
    new = [mark for mark in marks if texts.get(mark) not in usual]
    roles = {mark.rule.role for mark in new if (mark.rule.category or mark.tool.category) is Category.TEST}
    if Role.SUMMARY in roles and Role.TEST not in roles:
        # Tests did fail this time: in the green run they failed alike, and then passed on a retry.
        return [mark for mark in marks if texts.get(mark) not in usual or mark.rule.role is Role.TEST]
    return new


def _scores(marks: Sequence[Mark], bounds: range) -> dict[Mark, float]:
    scores: dict[Mark, float] = {}
    end = next((m.line for m in reversed(marks) if m.rule.role is Role.EPILOGUE), bounds.stop)
    end = end if bounds.stop - end < 200 else bounds.stop
    finished_well: set[str] = set()
    counted_failures = False
    for mark in reversed(marks):
        role, strength = mark.rule.role, mark.rule.strength
        source = mark.prefix if mark.prefix.endswith(": ") else ""
        if role is Role.SUCCESS:
            finished_well.add(source)
            continue
        # A step stops at the error that kills it, so a line counts for less the further it is from the end.
        # That holds less for a known tool's error, and for a runner that goes on and counts its failures.
        lasting = role is Role.ERROR or mark.rule.outage == "disk" or (counted_failures and role is Role.CLUE)
        distance = abs(end - mark.line)
        fade = 3 * log2(1 + distance / 60) if lasting else 7 * log2(1 + distance / 25)
        survived = source in finished_well
        is_dump = role is Role.CLUE and len(mark.text) > _WORDY
        scores[mark] = (
            strength if role is Role.TEST else strength - fade - _SURVIVED * survived - 10 * is_dump
        )
        counted_failures |= role is Role.SUMMARY
    return scores


def _cause(scene: Scene, familiar: Familiar | None) -> Finding | None:
    if scene.tests:
        findings = (test.finding for test in scene.tests[:20])
        return next((f for f in findings if f.headline.number != f.mark.line), scene.tests[0].finding)
    if guess := last_words(scene.stretch, scene.marks, scene.score, familiar):
        scene.scores[guess] = guess.rule.strength
        return scene.finding(guess)
    if not scene.scores:
        return None
    best = scene.finding(_first_of_its_kind(scene, max(scene.scores, key=scene.scores.__getitem__)))
    outage = outage_behind(best, scene.marks)
    return scene.finding(outage) if outage else best


def _first_of_its_kind(scene: Scene, best: Mark) -> Mark:
    """The first real error outranks its consequences: walk back while errors follow closely on each other."""
    first = best
    floor = scene.scores[best] - (14 if best.rule.role is Role.ERROR else 6)
    for mark in reversed(scene.marks[: scene.marks.index(best)]):
        gap = first.line - mark.line
        if gap > _SAME_RUN:
            break
        same_tool = mark.rule.role is Role.ERROR and mark.tool is best.tool
        as_strong = mark.rule.strength >= first.rule.strength and scene.scores.get(mark, -100) >= floor
        annotated_together = (
            gap <= 2 and mark.prefix == first.prefix == "##[error]" and mark.rule.role is Role.CLUE
        )
        if (as_strong and (same_tool or gap <= _SAME_BURST)) or (
            annotated_together and first.rule.role is Role.CLUE
        ):
            first = mark
    return first
