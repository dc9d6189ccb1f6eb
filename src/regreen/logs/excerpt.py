"""Chooses the lines to show: the cause first, then other errors, then context if the cause is a guess."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from regreen.logs.baseline import Familiar
from regreen.logs.findings import Finding
from regreen.logs.locations import is_library_frame
from regreen.logs.ranking import Scene
from regreen.logs.rules import Role
from regreen.logs.view import LONGEST_TEXT
from regreen.records.failures import Line

CORE_LINES = 12

_LEAD_IN = 8
_FURTHEST = 300
_RIVALS = 8
_STRUCTURE = ("##[endgroup", "##[end-action", "##[start-action")
_NO_DIGITS = str.maketrans("", "", "0123456789")


def choose_excerpt(
    scenes: Sequence[Scene], most: int, familiar: Familiar | None = None
) -> tuple[tuple[Line, ...], tuple[Line, ...]]:
    """The excerpt, and the core of it that fits on a screen."""
    scene = scenes[0]
    log = scene.stretch.log
    siblings = list(islice(_siblings(scene), most))
    essential = _telling(scene.cause, min(CORE_LINES, most)) if scene.cause else []

    def fill(chosen: Iterable[int], candidates: Iterable[int], size: int) -> set[int]:
        wanted = _showable(scene, candidates)
        if familiar:
            texts = {number: log.line(number) for number in islice(wanted, size * 10)}
            usual = set(familiar(set(texts.values())))
            wanted = (number for number, text in texts.items() if text not in usual)
        numbers = set(chosen)
        while len(numbers) < size and (number := next(wanted, None)):
            numbers.add(number)
        return numbers

    core = fill(essential[:1], chain(essential, _core_extras(scene, siblings)), min(CORE_LINES, most))
    numbers = fill(core, _candidates(scenes, siblings, most), most)
    excerpt = tuple(Line(number, shorten(log.line(number))) for number in sorted(numbers))
    return excerpt, tuple(line for line in excerpt if line.number in core)


def shorten(text: str) -> str:
    return text.rstrip() if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"


def _telling(finding: Finding, most: int) -> list[int]:
    """An error's lines, most telling first: its headline and heading, then outwards from the headline."""
    headline = finding.headline.number or finding.mark.line
    lines = [line for line in finding.lines if abs(line[0] - headline) < _FURTHEST]
    dull = _library_frames(lines) if len(lines) > most else set()
    above = [number for number, _ in reversed(lines) if number < headline and number not in dull]
    below = [number for number, _ in lines if number > headline and number not in dull]
    lead_in = above[: min(_LEAD_IN, most // 3)]
    ordered = [headline, finding.mark.line, *below[:2], *lead_in, *below, *above]
    return list(dict.fromkeys(ordered + (sorted(dull) if most > CORE_LINES else [])))[:most]


def _library_frames(lines: Sequence[tuple[int, str]]) -> set[int]:
    """Stack frames outside the project, with the source lines that Python prints under them."""
    dull = set()
    in_python_frame = False
    for number, text in lines:
        start = text.lstrip()[:5]
        if start.startswith(("at ", "File ", "from ", "/", "# ")):
            is_dull = is_library_frame(text)
            in_python_frame = is_dull and start == "File "
        else:
            is_dull = in_python_frame = in_python_frame and text.startswith("    ")
        if is_dull:
            dull.add(number)
    return dull


def _core_extras(scene: Scene, siblings: Sequence[Finding]) -> Iterator[int]:
    """A short error leaves room for the next ones of its tool, and a guess needs what led up to it."""
    if not scene.cause:
        yield from islice(_showable(scene, _tail(scene)), 6)
    elif not scene.is_certain and len(scene.cause.lines) < 4:
        before = range(scene.bounds.start + 1, scene.cause.lines[0][0])[::-1][:30]
        yield from islice(_showable(scene, before), 4)
    elif not scene.tests:
        room = CORE_LINES - len(scene.cause.lines)
        for finding in siblings:
            if (room := room - len(finding.lines)) < 0:
                break
            yield from (number for number, _ in finding.lines)


def _candidates(scenes: Sequence[Scene], siblings: Sequence[Finding], most: int) -> Iterator[int]:
    scene, cause = scenes[0], scenes[0].cause
    epilogues = set(scene.lines_with(Role.EPILOGUE))
    tail = _showable(scene, (number for number in _tail(scene) if number not in epilogues))
    if not cause:
        yield from tail
        return
    rivals = list(islice(_rivals(scene, [cause, *siblings]), 2 if scene.is_certain else _RIVALS))
    yield from scene.lines_with(Role.SUMMARY)[-2:]
    for other in scenes[1:3]:
        yield from _telling(other.cause, 4) if other.cause else ()
    if not scene.is_certain:
        yield from _around(cause, 3)
        yield from islice(tail, most // 5)
        yield from (finding.mark.line for finding in rivals)
    for finding in islice(chain(siblings, rivals), 3):
        yield from _telling(finding, 4)
    if scene.tests:
        yield from (mention.mark.line for mention in scene.tests[0].mentions[-2:])
    yield from _telling(cause, most * 2 // 3)
    for depth in (6, most):
        for finding in (cause, *siblings, *rivals):
            yield from _telling(finding, depth)
    yield from (mention.mark.line for test in scene.tests[:most] for mention in test.mentions)
    yield from _around(cause, 5 if scene.is_certain else 10)
    if not scene.is_certain:
        yield from (number for finding in rivals[:3] for number in _around(finding, 2))
    yield from islice(tail, 8 if scene.is_certain else most)


def _siblings(scene: Scene) -> Iterator[Finding]:
    """The further failed tests, or the further errors of the same kind."""
    if scene.tests:
        yield from (finding for test in scene.tests if (finding := test.finding) is not scene.cause)
    elif scene.cause and scene.is_certain:
        first, covered = scene.cause.mark, scene.cause.lines[-1][0]
        for mark in scene.marks:
            if mark.line > covered and mark.tool is first.tool and mark.rule.role is Role.ERROR:
                finding = scene.finding(mark)
                covered = finding.lines[-1][0]
                yield finding


def _rivals(scene: Scene, known: Sequence[Finding]) -> Iterator[Finding]:
    """The next likeliest causes, one of each wording, in case the first choice is wrong."""
    covered = {number for finding in known for number, _ in finding.lines}
    wordings = set()
    floor = 40 if scene.is_certain else min(scene.score - 20, 20)
    for mark in sorted(scene.scores, key=scene.scores.__getitem__, reverse=True):
        if scene.scores[mark] < floor:
            return
        if mark.line in covered or mark.rule.role in (Role.EPILOGUE, Role.TEST):
            continue
        if (wording := mark.text.translate(_NO_DIGITS)[:40]) not in wordings:
            finding = scene.finding(mark)
            wordings.add(wording)
            covered.update(number for number, _ in finding.lines)
            yield finding


def _around(finding: Finding, reach: int) -> Iterator[int]:
    first, last = finding.lines[0][0], finding.lines[-1][0]
    for distance in range(1, reach + 1):
        yield from (number for number in (last + distance, first - distance) if number in finding.view.bounds)


def _tail(scene: Scene) -> range:
    return scene.bounds[::-1][:2000]


def _showable(scene: Scene, numbers: Iterable[int]) -> Iterator[int]:
    """Leaves out blank lines and the echo of a step's script, apart from the line that names the step."""
    log = scene.stretch.log
    echoes = [echo[1:] for echo in log.layout.echoes if echo.start in scene.bounds][-3:]
    for number in numbers:
        text = log.line(number)
        if text.strip() and not text.startswith(_STRUCTURE) and not any(number in echo for echo in echoes):
            yield number
