"""Chooses the lines to show: the cause first, then other errors, then context if the cause is a guess."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from regreen.logs.baseline import Familiar
from regreen.logs.findings import Finding
from regreen.logs.ranking import CONVINCING, Scene
from regreen.logs.rules import Role
from regreen.logs.view import LONGEST_TEXT
from regreen.records.failures import Line

CORE_LINES = 14
_LEAD_IN = 8


def core_of(finding: Finding, most: int = CORE_LINES) -> list[int]:
    """An error's lines, most telling first: its headline and heading, then outwards from the headline."""
    numbers = [number for number, _ in finding.lines]
    headline = finding.headline.number or finding.mark.line
    at = numbers.index(headline)
    above, below = numbers[:at], numbers[at + 1 :]
    lead_in = above[: -min(_LEAD_IN, most // 3) - 1 : -1] if most > 2 else []
    ordered = [headline, finding.mark.line, *below[:2], *lead_in, *below, *above[::-1]]
    return list(dict.fromkeys(ordered))[:most]


def choose_excerpt(scenes: Sequence[Scene], most: int, familiar: Familiar | None = None) -> tuple[Line, ...]:
    scene = scenes[0]
    log = scene.stretch.log
    core = core_of(scene.cause, min(CORE_LINES, most)) if scene.cause else []
    echoed = {number for echo in log.layout.echoes if echo.start in scene.bounds for number in echo[1:]}
    wanted = (
        number
        for number in _candidates(scenes, most)
        if number not in echoed and _is_worth_showing(log.line(number))
    )
    if familiar:
        texts = {number: log.line(number) for number in islice(wanted, most * 10)}
        usual = set(familiar(set(texts.values())))
        wanted = (number for number, text in texts.items() if text not in usual)
    chosen = set(core)
    for number in wanted:
        if len(chosen) >= most:
            break
        chosen.add(number)
    return tuple(Line(number, shorten(log.line(number))) for number in sorted(chosen))


def shorten(text: str) -> str:
    return text.rstrip() if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"


def _is_worth_showing(text: str) -> bool:
    return bool(text.strip()) and not text.startswith(("##[endgroup", "##[end-action", "##[start-action"))


def _candidates(scenes: Sequence[Scene], most: int) -> Iterator[int]:
    scene, cause = scenes[0], scenes[0].cause
    bounds = scene.bounds
    tail = range(bounds.stop - 1, max(bounds.start, bounds.stop - 20 * most) - 1, -1)
    if not cause:
        yield from tail
        return
    certain = cause.mark.rule.role in (Role.TEST, Role.ERROR)
    others = list(islice(_other_findings(scene, cause), most))
    summaries = [mark.line for mark in scene.marks if mark.rule.role is Role.SUMMARY]
    yield from summaries[-2:]
    if not certain:
        yield from _around(cause, scene, 3)
        yield from _worth_showing(scene, tail, most // 4)
    for other in scenes[1:3]:
        yield from core_of(other.cause, 4) if other.cause else ()
    for finding in others[:3]:
        yield from core_of(finding, 4)
    if scene.tests:
        yield from (mention.mark.line for mention in scene.tests[0].mentions[-2:])
    yield from core_of(cause, most * 2 // 3)
    for depth in (6, most):
        for finding in (cause, *others):
            yield from core_of(finding, depth)
    yield from (mention.mark.line for test in scene.tests[:most] for mention in test.mentions)
    yield from _around(cause, scene, 5 if certain else 10)
    yield from _worth_showing(scene, tail, 8 if certain else most)


def _other_findings(scene: Scene, cause: Finding) -> Iterator[Finding]:
    if scene.tests:
        yield from (finding for test in scene.tests if (finding := test.finding) is not cause)
        return
    floor = min(scene.score - 22, CONVINCING + 15)
    covered = {number for number, _ in cause.lines}
    near = [
        mark for mark in scene.ranked() if scene.scores[mark] >= floor and mark.rule.role is not Role.EPILOGUE
    ]
    for mark in sorted(
        near,
        key=lambda mark: (mark.rule is not cause.mark.rule or mark.line < cause.mark.line) or -1 / mark.line,
    ):
        if mark.line not in covered:
            finding = scene.finding(mark)
            covered.update(number for number, _ in finding.lines)
            yield finding


def _around(finding: Finding, scene: Scene, reach: int) -> Iterator[int]:
    first, last = finding.lines[0][0], finding.lines[-1][0]
    for distance in range(1, reach + 1):
        yield from (number for number in (last + distance, first - distance) if number in scene.bounds)


def _worth_showing(scene: Scene, numbers: Iterable[int], count: int) -> Iterator[int]:
    epilogues = {mark.line for mark in scene.marks if mark.rule.role is Role.EPILOGUE}
    useful = (n for n in numbers if n not in epilogues and _is_worth_showing(scene.stretch.log.line(n)))
    return islice(useful, count)
