"""Turns what was found in a failing step into one signed failure per test or error."""

import re
from collections.abc import Iterator

from regreen.logs.failed_tests import FailedTest
from regreen.logs.findings import Finding
from regreen.logs.last_words import GUESS
from regreen.logs.marks import Mark
from regreen.logs.ranking import Scene
from regreen.logs.rules import Role, Rule
from regreen.logs.signatures import sign
from regreen.records.failures import Category, Failure

_MOST_OTHER_ERRORS = 20
_STILL_AN_ERROR = 65
_ABOUT_THE_SOURCE = (Category.LINT, Category.FORMAT, Category.TYPE, Category.TEST)
_DISK_FULL = re.compile(r"(?i)^(?!.*(?:assert|expect)).*no space left on device")


def failures_in(scene: Scene, usual_category: Category) -> Iterator[Failure]:
    """The cause comes first. `usual_category` stands in where no tool gives one."""
    if not scene.cause:
        return
    tests = sorted(scene.tests, key=lambda test: scene.cause not in test.mentions)
    yield from map(_test_failure, tests)
    if not tests:
        counted = (m.rule.category or m.tool.category for m in scene.marks if m.rule.role is Role.SUMMARY)
        yield _failure(scene.cause, next(filter(None, counted), usual_category))
    findings = [test.finding for test in tests] or [scene.cause]
    explained = {number for finding in findings for number, _ in finding.lines}
    room = _MOST_OTHER_ERRORS
    for mark in scene.marks:
        if deciding_rule(mark).outage == "disk":
            break  # Anything may fail once the disk is full.
        # A symptom is left out because it follows from the cause, which may be an outage.
        is_error = mark.rule.role is Role.ERROR and not mark.rule.symptom and not mark.rule.missing
        if room and is_error and mark.line not in explained and scene.scores[mark] >= _STILL_AN_ERROR:
            finding = scene.finding(mark)
            explained.update(number for number, _ in finding.lines)
            room -= 1
            yield _failure(finding, usual_category)


def deciding_rule(mark: Mark) -> Rule:
    """A line's outage, unless a checker or a test merely quotes an outage's words."""
    rule = mark.rule
    if not mark.outage or rule.role is Role.TEST:
        return rule
    if rule.role is Role.ERROR and not rule.symptom:
        is_machine = mark.outage.outage in ("disk", "memory")
        return (
            mark.outage
            if is_machine and (rule.category or mark.tool.category) not in _ABOUT_THE_SOURCE
            else rule
        )
    return mark.outage


def _test_failure(test: FailedTest) -> Failure:
    finding = test.finding
    file, line = finding.place or (None, None)
    message = finding.message
    only_named = finding.headline.number == finding.mark.line and not re.search(
        r" - |: \w|:\d+ \S|timed out", message
    )
    # Only a full disk excuses a test: a refused connection may well be the bug that it is there to find.
    disk_full = _DISK_FULL.search(finding.headline.text)
    return Failure(
        message=message,
        category=Category.INFRA if disk_full else Category.TEST,
        signature=sign(message, test.name, generic=only_named),
        test=test.name,
        file=file,
        line=line,
        log_line=finding.headline.number,
        outage="disk" if disk_full else None,
    )


def _failure(finding: Finding, usual_category: Category) -> Failure:
    rule = deciding_rule(finding.mark)
    file, line = (None if rule.outage else finding.place) or (None, None)
    says_nothing = rule.role in (Role.EPILOGUE, Role.SUMMARY) or rule.outage in ("timeout", "cancelled")
    message = finding.message
    return Failure(
        message=message,
        category=rule.category
        or (Category.INFRA if rule.outage else finding.mark.tool.category)
        or usual_category,
        signature=sign(message, file=file, generic=says_nothing or rule is GUESS or bool(rule.missing)),
        file=file,
        line=line,
        log_line=finding.headline.number,
        outage=rule.outage,
    )
