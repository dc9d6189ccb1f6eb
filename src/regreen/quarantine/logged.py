"""The failures in a log, and any reason to doubt that they are all."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from regreen.logs.failed_tests import FailedTest
from regreen.logs.findings import Finding
from regreen.logs.layout import Ending, lines_of
from regreen.logs.log import Log
from regreen.logs.matching import LineFinder
from regreen.logs.ranking import CONVINCING, Scene, examine
from regreen.logs.rules import Role
from regreen.logs.scanning import Place, Scanner
from regreen.quarantine.endings import PYTEST_ENDED, SIGNS, Says, Sign
from regreen.quarantine.failing import Failing, Run
from regreen.records.failures import Category

_SCANNER = Scanner(SIGNS)
_TRACEBACK = LineFinder(r"^Traceback \(most recent call last\)")
_FAILED_COUNT = re.compile(
    r"(\d{1,9}) (?:\w+ )?(?:fail|error|timed out)|(?<!expected )\b(?:fail(?:ed|ures)?"
    r"|errors)(?:[=:]|  \])? *(\d{1,9})",
    re.IGNORECASE,
)
_ONLY_ECHOES = re.compile(
    r"(?i)there (are|were) (test failures|failing tests)|test result: |\d+ targets? failed"
    r"|failing tests:$|^Failed examples:"
)
_CUT_OFF = "it ends before the runner's closing count, so the run may have been cut off"
_CHECKERS = (Category.LINT, Category.FORMAT, Category.TYPE, Category.SECURITY)
_STOPPED_CARGO = "Cargo stops at the first target that fails, so some tests did not run. Use --no-fail-fast"


class _Seen(NamedTuple):
    sign: Sign
    line: int
    prefix: str
    match: re.Match[str]


def log_run(log: Log) -> Run:
    run = Run(log.name)
    place = Place(log)
    signs = [
        _Seen(fits[0].rule, place.line, fits[0].prefix, fits[0].match)
        for fits in _SCANNER.scan(place)
        if not place.echoed
    ]
    if log.layout.ending is Ending.CANCELLED or log.layout.cut_short:
        run.doubts.append("the job was cancelled, or its log is cut short")
    steps = [(lines_of(step), step.failed) for step in log.steps]
    for bounds, failed in steps or [
        (range(log.first_line, log.last_line + 1), log.layout.ending is Ending.FAILED)
    ]:
        here = [each for each in signs if each.line in bounds]
        scene = examine(log, bounds)
        if failed or not steps or scene.tests or any(each.sign.says is not Says.BROKE for each in here):
            _read_stretch(run, scene, here, failed=failed)
    if log.layout.ending is Ending.FAILED and not (run.failures or run.doubts):
        run.doubts.append("the job failed, though no test did")
    run.failures, run.doubts = list(dict.fromkeys(run.failures)), list(dict.fromkeys(run.doubts))
    return run


def _read_stretch(run: Run, scene: Scene, signs: list[_Seen], *, failed: bool) -> None:
    described = [
        (mention, _failing(test, mention)) for test in scene.tests for mention in _descriptions(test)
    ]
    run.failures += [failing for _, failing in described]
    endings = [each for each in signs if each.sign.says in (Says.ENDED, Says.ENDED_THEN_LISTS)]
    run.has_tests |= bool(described) or any(map(_counts_a_test, endings))
    broken = [each for each in signs if each.sign.says is Says.BROKE]
    doubts = [
        f"{each.sign.meaning} (line {each.line}: {each.match.string.strip('! ')})" for each in broken[:1]
    ]
    doubts = doubts or [*_unfinished(scene, signs, endings), *_other_errors(scene, signs, endings)][:3]
    doubts = doubts or list(_unnamed(scene, endings, described))
    if failed and not described and not doubts:
        doubts = ["a step failed, though no test in it did"]
    run.doubts += doubts


def _descriptions(test: FailedTest) -> list[Finding]:
    """A test may fail more than once: in subtests, in its teardown, or in a second run."""
    detailed = [
        each for each in test.mentions if each.mark.rule.message and each.headline.number != each.mark.line
    ]
    return [each for each in detailed if each.mark.rule is test.finding.mark.rule] or [test.finding]


def _failing(test: FailedTest, mention: Finding) -> Failing:
    only_named = mention.headline.number == mention.mark.line and not re.search(
        r" - |: \w|:\d+ \S", mention.message
    )
    text = "\n".join(line for _, line in mention.lines)
    return Failing.of(test.name, "" if only_named else mention.message, text, (mention.place or [None])[0])


def _counts_a_test(ending: _Seen) -> bool:
    counts = ending.match.groupdict().get("counts")
    if counts is None:
        return "no tests to run" not in ending.match.string
    return bool(re.search(r"[1-9]", re.sub(r"\d+ (deselected|warnings?)|\([\d.]+m?s\)", "", counts)))


def _unfinished(scene: Scene, signs: list[_Seen], endings: list[_Seen]) -> Iterator[str]:
    began = [each.line for each in signs if each.sign.says is Says.BEGAN]
    last = endings[-1] if endings else None
    mentions = [mention.mark.line for test in scene.tests for mention in test.mentions]
    opened = began + ([] if last and last.sign.says is Says.ENDED_THEN_LISTS else mentions)
    if len(began) > len(endings) or max(opened, default=0) > (last.line if last else 0):
        yield _CUT_OFF
    elif last:
        tail = "\n".join(map(scene.stretch.log.line, range(last.line - 1, scene.bounds.stop)[:200]))
        go_failed = any(each.match.groupdict().get("failed") for each in endings)
        if "test failed, to rerun" in tail and not re.search(r"error: \d+ targets? failed", tail):
            yield _STOPPED_CARGO
        elif go_failed and not re.search(r"\nFAIL$|^exit status|\nDONE \d", tail, re.MULTILINE):
            yield _CUT_OFF


def _other_errors(scene: Scene, signs: list[_Seen], endings: list[_Seen]) -> Iterator[str]:
    """Passing tests print all sorts of things, so within a run only a checker's errors count."""
    explained = {number for test in scene.tests for mention in test.mentions for number, _ in mention.lines}
    for number, _ in scene.stretch.log.search(_TRACEBACK, scene.bounds):
        if number not in explained and not _is_in_a_run(number, signs):
            yield f"an error outside the tests (line {number}: a traceback)"
    for mark in scene.marks:
        role, category = mark.rule.role, mark.rule.category or mark.tool.category
        if mark.line in explained or role not in (Role.ERROR, Role.OUTAGE, Role.SUMMARY, Role.CLUE):
            continue
        is_after = not endings or mark.line > endings[-1].line
        if category in _CHECKERS and role in (Role.ERROR, Role.SUMMARY):
            counts = True
        elif is_after:
            counts = role is Role.ERROR or (role is not Role.SUMMARY and mark.rule.strength >= CONVINCING)
        else:
            counts = (
                role is Role.ERROR and category is not Category.TEST and not _is_in_a_run(mark.line, signs)
            )
        if counts:
            finding = scene.finding(mark)
            explained.update(number for number, _ in finding.lines)
            if not any(_ONLY_ECHOES.search(text) for _, text in finding.lines):
                yield f"an error outside the tests (line {finding.headline.number}: {finding.headline.text})"


def _is_in_a_run(line: int, signs: list[_Seen]) -> bool:
    """Many runners mark no beginning. Nor does `pytest -q`, but its tests print nothing of their own."""
    at = bisect(signs, line, key=lambda each: each.line)
    if at and signs[at - 1].sign.says is Says.BEGAN:
        return True
    return at < len(signs) and signs[at].sign.says is not Says.BEGAN and signs[at].sign is not PYTEST_ENDED


def _unnamed(scene: Scene, endings: list[_Seen], described: list[tuple[Finding, Failing]]) -> Iterator[str]:
    """Each count must be met by the failures described since the count before it."""
    counted = [(each, count) for each in endings if (count := _failed_count(each))]
    for at, (ending, count) in enumerate(counted):
        above, end = [each for each, _ in counted[:at] if each.prefix == ending.prefix], ending.line
        if ending.sign.says is Says.ENDED_THEN_LISTS:
            above = [each for each in above if each.sign is ending.sign]  # CTest counts others' counts again
            end = counted[at + 1][0].line if at + 1 < len(counted) else scene.bounds.stop
        start = above[-1].line if above else 0
        named = {
            (each.mark.text, failing.error) for each, failing in described if start < each.mark.line < end
        }
        if count > len(named):
            yield f"line {ending.line} counts {count} failed, but only {len(named)} could be read"
    if not described and not counted:
        for mark in scene.marks:
            if mark.rule.role is Role.SUMMARY and (mark.rule.category or mark.tool.category) is Category.TEST:
                yield f"tests failed that it does not name (line {mark.line}: {mark.text})"
                break


def _failed_count(ending: _Seen) -> int:
    groups = ending.match.groupdict()
    counts = re.sub(r"\d+ (xfailed|expected fail)", "", groups.get("counts") or "")
    return sum(int(before or after) for before, after in _FAILED_COUNT.findall(counts)) or bool(
        groups.get("failed")
    )
