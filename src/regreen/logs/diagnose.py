"""From one job's log to what failed in it."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice

from regreen.logs.baseline import Familiar
from regreen.logs.excerpt import choose_excerpt, core_of
from regreen.logs.failed_tests import FailedTest
from regreen.logs.findings import Finding
from regreen.logs.layout import Ending
from regreen.logs.log import Log
from regreen.logs.marks import Mark
from regreen.logs.prefixes import container_of
from regreen.logs.ranking import CONVINCING, Scene, examine
from regreen.logs.rules import Role, Rule
from regreen.logs.signatures import sign
from regreen.records.failures import Category, Diagnosis, Failure

DEFAULT_LINES = 40
_MOST_SUSPECTS = 8
_MOST_OTHER_ERRORS = 50
_SILENT = "Make the command print why it fails: turn on its verbose flag, or put `set -x` before it."
_CATEGORY_BY_COMMAND = (
    (Category.SECURITY, r"audit|trivy|snyk|codeql|gitleaks|bandit|vuln|secur"),
    (Category.FORMAT, r"format|fmt\b|prettier|\bblack\b|isort|spotless"),
    (Category.TYPE, r"mypy|pyright|\btsc\b|type-?check"),
    (Category.LINT, r"lint|clippy|\bruff\b|flake8|rubocop|pre-commit|checkstyle|shellcheck|spell"),
    (Category.TEST, r"test|\bspec\b|\be2e\b|jest|coverage|\btox\b"),
    (
        Category.DEPENDENCY,
        r"\b(?:npm ci|(?:npm|pnpm|yarn|pip3?|bundle|poetry|composer|apt|apt-get) install|uv sync)|dependenc",
    ),
    (Category.BUILD, r"build|compile|\bc?make\b|package"),
)
_GATE = re.compile(
    r"(?i)\b(?:jobs?|checks?|needs|dependenc(?:y|ies))\b.{0,40}\b(?:failed|cancell?ed|did not (?:pass|succeed))"
    r"|\b(?:failing|failed|cancell?ed) jobs\b|alls-green|\bneeds\.[\w*-]+\.result"
)
_GATE_NAME = re.compile(
    r"(?i)\b(?:all|status|gate|required|results?|success|conclusion|summary|green|complete|done|passed)\b"
)


def diagnose(log: Log, *, lines: int = DEFAULT_LINES, familiar: Familiar | None = None) -> Diagnosis:
    """Explain a job that did not succeed. Lines that `familiar` knows are never taken as the cause."""
    scenes = _scenes(log, familiar)
    scene, cause = scenes[0], scenes[0].cause
    excerpt = choose_excerpt(scenes, lines, familiar)
    failing = cause.mark.line if cause else scene.bounds.start
    step = next((s for s in log.steps if s.first_line <= failing <= s.last_line), None)
    if step and not step.failed:
        step = next((s for s in log.steps if s.failed), step)
    fallback = _category_of_command(step.name if step else "")
    failures = _distinct([failure for each in scenes for failure in _failures(each, fallback)])
    if not cause:
        last = excerpt[-1] if excerpt else None
        text = last.text.strip() if last else ""
        silent = Failure(text, fallback, sign(text, generic=True), log_line=last.number if last else None)
        return Diagnosis(log.name, fallback, (silent,), step, last, excerpt, excerpt[-10:], missing=_SILENT)
    rule = _trouble(cause.mark) or cause.mark.rule
    vague = cause.mark.rule.role is Role.EPILOGUE
    shown = set(core_of(cause)) if not vague else {line.number for line in excerpt[-10:]}
    return Diagnosis(
        name=log.name,
        category=failures[0].category,
        failures=failures,
        step=step,
        headline=cause.headline,
        excerpt=excerpt,
        core=tuple(line for line in excerpt if line.number in shown),
        tool=cause.mark.tool.name or None,
        missing=rule.missing or (_SILENT if vague and not rule.advice else None),
        advice=rule.advice or _rerun(cause, failures[0].test) or cause.mark.tool.advice,
        follows_others=_follows_others(log, scene, cause),
    )


def _scenes(log: Log, familiar: Familiar | None) -> list[Scene]:
    """Each failed stretch of the log, the one that holds the cause first."""
    whole = range(log.first_line, log.last_line + 1)
    suspects = [bounds for bounds in log.layout.suspects if bounds][:_MOST_SUSPECTS] or [whole]
    scenes = [examine(log, bounds, familiar) for bounds in suspects]
    if log.layout.fallback and log.layout.fallback != suspects[0] and scenes[0].score < CONVINCING / 2:
        wider = examine(log, log.layout.fallback, familiar)
        scenes[0] = wider if wider.score >= CONVINCING else scenes[0]
    if scenes[0].score < CONVINCING / 2:
        scenes.sort(key=lambda scene: scene.score < CONVINCING)
    cause = scenes[0].cause
    if cause and cause.mark.rule.missing and (dumped := _container_logs(log, scenes[0], familiar)):
        return [dumped, *scenes]
    return scenes


def _container_logs(log: Log, scene: Scene, familiar: Familiar | None) -> Scene | None:
    """A later step may have printed the logs of the container that the failing step only names."""
    assert scene.cause
    complaint = scene.cause.mark
    dumped = examine(log, range(complaint.line + 1, log.last_line + 1), familiar)
    inside = [
        mark
        for mark in dumped.scores
        if mark.rule.strength >= CONVINCING and (name := container_of(mark.prefix)) and name in complaint.text
    ]
    if not inside:
        return None
    first = min(inside, key=lambda mark: (-mark.rule.strength, mark.line))
    found = Scene(dumped.stretch, inside, {first: CONVINCING}, [])
    found.cause = found.finding(first)
    return found


def _failures(scene: Scene, fallback: Category) -> Iterator[Failure]:
    if not scene.cause:
        return
    tests = sorted(scene.tests, key=lambda test: scene.cause not in test.mentions)
    yield from map(_test_failure, tests)
    if not tests:
        yield _failure(scene.cause, _category_of_summary(scene) or fallback)
    explained = {number for number, _ in scene.cause.lines}
    if tests:
        explained = {number for test in tests for number, _ in test.finding.lines}
    # An outage's own symptoms are not failures beside it.
    others = (
        mark
        for mark in scene.marks
        if mark.rule.role is Role.ERROR
        and mark.line not in explained
        and not mark.rule.symptom
        and scene.scores[mark] >= 65
    )
    for mark in islice(others, _MOST_OTHER_ERRORS):
        finding = scene.finding(mark)
        explained.update(number for number, _ in finding.lines)
        yield _failure(finding, fallback)


def _test_failure(test: FailedTest) -> Failure:
    finding = test.finding
    file, line = finding.place or (None, None)
    message = finding.message
    unexplained = finding.headline.number == finding.mark.line and not re.search(
        r" - |: \w|timed out", message
    )
    # Only a full disk excuses a test: a refused connection may well be the bug that it is there to find.
    disk_full = re.search(r"^(?!.*(?i:assert|expect)).*(?i:no space left on device)", finding.headline.text)
    return Failure(
        message=message,
        category=Category.INFRA if disk_full else finding.mark.rule.category or Category.TEST,
        signature=sign(message, test.name, generic=unexplained),
        test=test.name,
        file=file,
        line=line,
        log_line=finding.headline.number,
        outage="disk" if disk_full else None,
    )


def _failure(finding: Finding, fallback: Category) -> Failure:
    mark = finding.mark
    trouble = _trouble(mark)
    rule = trouble or mark.rule
    file, line = (None if trouble else finding.place) or (None, None)
    vague = (
        rule.role in (Role.EPILOGUE, Role.SUMMARY)
        or bool(rule.missing)
        or rule.outage in ("timeout", "cancelled")
    )
    return Failure(
        message=finding.message,
        category=rule.category or (Category.INFRA if trouble else mark.tool.category) or fallback,
        signature=sign(finding.message, file=file, generic=vague),
        file=file,
        line=line,
        log_line=finding.headline.number,
        outage=rule.outage,
    )


def _trouble(mark: Mark) -> Rule | None:
    """A compiler's or a test's error stays its own even when it quotes an outage's words."""
    is_own = mark.rule.role in (Role.ERROR, Role.TEST) and not mark.rule.symptom
    return None if is_own else mark.outage


def _distinct(failures: list[Failure]) -> tuple[Failure, ...]:
    """Keep the first of each, and drop the vague ones that only follow a specific one."""
    first: dict[tuple[str, int | None], Failure] = {}
    for failure in failures:
        if not first or failure.test or not failure.signature.generic:
            first.setdefault((failure.signature.digest, failure.line), failure)
    return tuple(first.values())


def _category_of_command(command: str) -> Category:
    matching = (category for category, words in _CATEGORY_BY_COMMAND if re.search(words, command.lower()))
    return next(matching, Category.OTHER)


def _category_of_summary(scene: Scene) -> Category | None:
    summaries = (mark for mark in scene.marks if mark.rule.role is Role.SUMMARY)
    return next((mark.rule.category or mark.tool.category for mark in summaries), None)


def _rerun(cause: Finding, test: str | None) -> str | None:
    rerun = cause.mark.tool.rerun
    return f"Run it yourself: {shlex.join(rerun(test))}" if rerun and test else None


def _follows_others(log: Log, scene: Scene, cause: Finding) -> bool:
    if cause.mark.rule.role in (Role.TEST, Role.ERROR):
        return False
    if log.layout.ending is Ending.CANCELLED:
        return cause.mark.outage is None or cause.mark.outage.outage == "cancelled"
    if _GATE.search(cause.mark.text) and not cause.mark.outage and len(scene.bounds) < 80:
        return True
    idle = log.last_line - log.first_line < 100 and cause.mark.rule.role is Role.EPILOGUE
    return idle and _GATE_NAME.search(log.layout.job_name or "") is not None
