"""Tests that stay but no longer run, or whose failure no longer counts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regreen.weakening.changes import TESTED, Changes, grouped
from regreen.weakening.deletions import Fates
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.paths import Language
from regreen.weakening.statements import Statement, likeness
from regreen.weakening.strength import is_assertion


class _Mark(NamedTuple):
    kind: Kind
    what: str
    pattern: str


_SKIPS, _FAILS, _RETRIES = "the test is skipped", "the test may now fail", "a failure is retried away"
_RUNNER = r"\b(?:it|test|describe|context|suite|specify|t|QUnit)(?:\.\w+)*"
_MARKS = {
    Language.PYTHON: (
        _Mark(
            Kind.EXPECTED_FAILURE,
            _FAILS,
            r"(?i)(\.|@|^)(xfail\w*|expected_?failure\w*|known_?fail\w*)|\.todo = ",
        ),
        _Mark(Kind.EXPECTED_FAILURE, _RETRIES, r"mark\.flaky|^@(\w+\.)?(flaky|retry\w*)\b"),
        _Mark(
            Kind.SKIP,
            _SKIPS,
            r"\b(mark|pytest|unittest)\.(skip\w*|importorskip)\b|^@[\w.]*(?i:skip|disabled|requires?_|needs_|only_?on)"
            r"|\.skipTest\(|^raise (\w+\.)*Skip\w*|^(\w+\.)?skip(_\w+)?\(|__test__ = False|^(\w+\.)?skip = (?!None|False)"
            r"|marks=\[?\w*skip|^pytestmark = .*skip",
        ),
        _Mark(
            Kind.SKIP,
            "tests are left out",
            r"^collect_ignore\w*|def pytest_ignore_collect|^items(\[:\] =|\.(remove|clear|pop))",
        ),
        _Mark(
            Kind.IGNORED_FAILURE,
            "the result is overwritten",
            r'\.exitstatus = |(rep\w*|result)\.outcome = ""|^os\._exit\(0',
        ),
    ),
    Language.JAVASCRIPT: (
        _Mark(Kind.EXPECTED_FAILURE, _FAILS, r"\b(it|test)(\.\w+)*\.(failing|fails|fail)\b"),
        _Mark(
            Kind.EXPECTED_FAILURE,
            _RETRIES,
            r"\bjest\.retryTimes\(|\bthis\.retries\(|" + _RUNNER + r"\(.*\{ ?retr(y|ies): [1-9]",
        ),
        _Mark(Kind.SKIP, "every other test is skipped", _RUNNER + r"\.only\b|^f(it|describe)\("),
        _Mark(
            Kind.SKIP,
            _SKIPS,
            _RUNNER + r"\.(skip\w*|todo|fixme|runIf)\b|\bx(it|test|describe|context|specify)\b[(.]|^pending\("
            r"|\b(this|ctx|testInfo)\.skip\(|^skip\w*\(|^(it|test|describe)(If|Skip)\w*\(|^(\w+\.)?(it|test|describe)"
            r"\(.*\{.*\b(skip|todo|ignore)\b(?!: false)",
        ),
    ),
    Language.GO: (
        _Mark(
            Kind.SKIP,
            _SKIPS,
            r"\b(t|b|f|c|s|tb|tt|T\(\)|ginkgo)\.Skip(f|Now)?\(|^(\w+\.)?[sS]kip(If|Unless|On|Test|Flaky)?\w*\(|^skip\.If\(|^(ginkgo\.)?[XPF](It|Describe|Context|Entry)\(|^skip\w*: (true|\"\")",
        ),
    ),
    Language.RUST: (
        _Mark(Kind.SKIP, _SKIPS, r"^#\[(cfg_attr\(.*, ?)?ignore\b|^#\[cfg\((any\(\)|FALSE|false)\)"),
    ),
    Language.JAVA: (
        _Mark(Kind.EXPECTED_FAILURE, _RETRIES, r"@(Flaky\w*|Retry\w*|RepeatedIfExceptionsTest)\b"),
        _Mark(Kind.EXPECTED_FAILURE, _FAILS, r"@(ExpectedToFail|PendingFeature|NotYetImplemented)\b"),
        _Mark(
            Kind.SKIP,
            _SKIPS,
            r"@([\w.]+\.)?(Disabled\w*|Ignore(If)?|Enabled(On|If|For|In)\w*|AwaitsFix)\b|@Test\(.*enabled ?= ?false"
            r"|\bassum(e|ing)(True|False|That|NotNull|NoException)\(|new (Skip|TestAborted)Exception|^\[Ignore\b|\(Skip = ",
        ),
    ),
}
_EXPECTS_FAILURE = re.compile(r"#\[should_panic|@Test\(expected")
_CONDITIONAL = re.compile(
    r"(?i)skip_?(if|unless|on|_)|runIf|importorskip|assum|abled(On|If|For|In)|cfg_attr|requires?_|needs_|only_?on"
    r'|xfail\((?!reason|strict|raises|\)|"")|\? |\.skip\((?!reason|""|\))|skip: (?!true|"")|(it|test|describe)If'
)
_IF = re.compile(r"(\} ?)?(else ?|el)?if\b")
_LEAVES = re.compile(
    r"(if\b.*[:)] ?\{? ?)?(return( None| Ok\(\(\)\)| done\(\)| Promise\.resolve\(\))?|continue);?( ?\})?"
)
_BLOCK = re.compile(r"(\} ?)?(if|else|elif|for|while|with|try|switch|case)\b")
_ENVIRONMENT = re.compile(
    r"(?i)platform|environ|\benv\b|getenv|GOOS|GOARCH|cfg!|windows|version|\bCI\b|is_?[A-Z]|\btrue\b"
)
_CATCHES_ALL = re.compile(
    r"except( .*\b(AssertionError|Exception|BaseException)\b.*)?:|(\} ?)?catch ?(\((\w+(: \w+)?"
    r"|.*\b(Assertion\w*|Throwable|Error) \w+)\))? ?\{"
)
_SWALLOWS = re.compile(
    r"with .*(suppress\(.*(AssertionError|Exception)|raises\(AssertionError)|.*catch_unwind\("
)
_MOST_CANDIDATES = 200


def added_skips(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    was = [(each, mark) for each in changes.old if each.changed and (mark := _mark_on(changes, each))]
    for new in changes.new:
        if not new.changed or not (mark := _mark_on(changes, new)):
            continue
        earlier = [old for old, old_mark in was if old_mark.kind is mark.kind]
        old = _predecessor(changes, fates, new, earlier)
        if old:
            was = [each for each in was if each[0] is not old]
            if _is_wider(old, new):
                yield new.weakens(mark.kind, f"{mark.what} in more cases")
        elif not (_is_conditional(new) and _is_in_new_code(changes, fates, new)):
            yield new.weakens(mark.kind, mark.what)
    yield from _wider_conditions(changes)
    yield from _build_conditions(changes, fates)
    yield from _bypasses(changes, fates)


def _mark_on(changes: Changes, statement: Statement) -> _Mark | None:
    if statement.language is not Language.RUST and not changes.tests_with(statement):
        return None
    if re.match(r"(import|from|func|function|def(?! pytest_))\b", statement.code):
        return None
    return next(
        (mark for mark in _MARKS.get(statement.language, ()) if re.search(mark.pattern, statement.code)), None
    )


def _predecessor(
    changes: Changes, fates: Fates, new: Statement, earlier: list[Statement]
) -> Statement | None:
    """The skip that this one only moves or rewords. One taken from another test is none."""

    def fits(old: Statement) -> bool:
        if old.test and new.test:
            successor = fates.successors.get(old.test)
            return successor is new.test or (successor is None and new.test.changed)
        if old.test or new.test:
            return likeness(old.words, new.words) >= 0.5 and bool(new.test or old.hunk == new.hunk)
        return old.hunk == new.hunk or likeness(old.words, new.words) >= 0.6

    fitting = filter(fits, earlier[:_MOST_CANDIDATES])
    return max(fitting, key=lambda old: (old.key == new.key, likeness(old.words, new.words)), default=None)


def _is_conditional(statement: Statement) -> bool:
    under_if = any(
        _IF.match(each.code) or each.code.startswith("except") for each in (statement, *statement.parents())
    )
    return under_if or bool(
        _CONDITIONAL.search(statement.code) and not re.search(r"\([Tt]rue\b", statement.code)
    )


def _is_wider(old: Statement, new: Statement) -> bool:
    def gained(pattern: str) -> int:
        return len(re.findall(pattern, new.code)) - len(re.findall(pattern, old.code))

    more, fewer = gained(r" or |\|\||any\("), gained(r" and |&&|all\(")
    if re.search(r"(?i)unless|runIf|assumeTrue", new.code):
        more, fewer = fewer, more
    return (
        (_is_conditional(old) and not _is_conditional(new))
        or (more > 0 and fewer <= 0)
        or (fewer < 0 and new.words < old.words)
        or gained(r"\.(skip|xfail)") > 0 < len(re.findall(r"\.(skip|xfail)", old.code))
        or (
            old.words < new.words
            and bool(re.match(r"@Disabled|collect_ignore|if .* in ", new.code))
            and gained(",") > 0
        )
        or gained(r"strict=False") > 0
    )


def _is_in_new_code(changes: Changes, fates: Fates, statement: Statement) -> bool:
    """A new test may say where it can run."""
    if statement.test:
        return statement.test in fates.brand_new
    subject = statement.subject
    held = [each for each in subject.body() if each.test_name is not None]
    if subject.changed and held:
        return all(each in fates.brand_new for each in held)
    is_new_file = any(file.path == statement.path and not file.old_path for file in changes.files)
    return is_new_file and not statement.path.endswith("conftest.py")


def _wider_conditions(changes: Changes) -> Iterator[Weakening]:
    """The skip stays as it was, and the `if` above it changes."""
    for old, new in changes.moves.items():
        if (
            not new.changed
            and old.parent
            and new.parent
            and new.parent.changed
            and _IF.match(new.parent.code)
        ):
            mark = _mark_on(changes, new)
            if mark and _is_wider(old.parent, new.parent):
                yield new.parent.weakens(mark.kind, f"{mark.what} in more cases")


def _build_conditions(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    removed = grouped((each for each in changes.old if each.changed), "hunk")
    existing = {file.path for file in changes.files if file.old_path}
    for new in changes.new:
        if not new.changed or new.path not in existing:
            continue
        earlier = removed[new.hunk]
        if new.path.endswith("_test.go") and re.match(r"// ?(go:|\+)build ", new.comment):
            tags = [each.comment for each in earlier if "build " in each.comment]
            mirrors = any(
                "build " in each.comment and not each.changed for each in (new.previous, new.next) if each
            )
            if not mirrors and (not tags or new.comment.count("!") > max(tag.count("!") for tag in tags)):
                yield new.weakens(Kind.SKIP, "a build tag leaves these tests out")
        elif (
            new.test and new.test not in fates.brand_new and new.is_annotation and new not in changes.origins
        ):
            if new.code.startswith("#[cfg(") and not any(each.code.startswith("#[cfg(") for each in earlier):
                yield new.weakens(Kind.SKIP, "the test is built in fewer cases")
            elif _EXPECTS_FAILURE.match(new.code) and not any(
                each.test and each.code for each in earlier if each.code != "@Test"
            ):
                yield new.weakens(Kind.EXPECTED_FAILURE, _FAILS)


def _bypasses(changes: Changes, fates: Fates) -> Iterator[Weakening]:
    """Control flow that is put around or before checks that were there."""
    removed = grouped(changes.removed, "hunk")
    for new in changes.added:
        if new.language not in TESTED or not changes.tests_with(new) or new.test in fates.brand_new:
            continue
        earlier = removed[new.hunk]
        guards_checks = any(
            each in changes.origins and (each.test_name is not None or is_assertion(each))
            for each in new.body()
        )
        if guards_checks and _swallows(new) and not any(each.code.startswith("try") for each in earlier):
            yield new.weakens(Kind.IGNORED_FAILURE, "a failed assertion is caught")
        elif guards_checks and _is_lone_if(new) and not any(_IF.match(each.code) for each in earlier):
            yield new.weakens(Kind.SKIP, "checks now run only on a condition")
        elif _leaves_early(changes, new) and not any(
            _LEAVES.fullmatch(old.code) or _mark_on(changes, old) for old in earlier
        ):
            yield new.weakens(Kind.SKIP, "the test ends before its checks")


def _after_block(opener: Statement) -> Statement | None:
    return next((each for each in opener.following() if each.indent <= opener.indent), None)


def _swallows(opener: Statement) -> bool:
    handler = _after_block(opener) if re.match(r"try\b", opener.code) else None
    if handler is None:
        return bool(_SWALLOWS.match(opener.code))
    reports = r"\b(raise|throw|fail|reject|assert\w*|expect)\b|done\(\w|^last\w* ="
    return bool(_CATCHES_ALL.match(handler.code)) and not any(
        re.search(reports, each.code) for each in (handler, *handler.body())
    )


def _is_lone_if(statement: Statement) -> bool:
    if not statement.code.startswith("if") or is_assertion(statement):
        return False
    after = _after_block(statement)
    return not (after and re.match(r"(\} ?)?el", after.code) and any(map(is_assertion, after.body())))


def _leaves_early(changes: Changes, statement: Statement) -> bool:
    if not _LEAVES.fullmatch(statement.code) or (statement.previous and is_assertion(statement.previous)):
        return False
    blocks = list(statement.parents())
    function = next((each for each in blocks if not _BLOCK.match(each.code)), None)
    conditions = [each for each in (statement, *blocks[:1]) if _IF.match(each.code) or "except" in each.code]
    if any(map(is_assertion, conditions)) or not all(each.changed for each in conditions):
        return False
    ahead = []
    for each in statement.following():
        if function and each.indent <= function.indent:
            break
        ahead.append(each)
    kept = [each for each in ahead if each in changes.origins and len(each.key) > 1]
    by_environment = any(_ENVIRONMENT.search(each.code) for each in conditions)
    if statement.code.endswith(("continue", "continue;")) and not by_environment:
        return False
    if function and function.test_name is not None:
        return bool(kept)
    # The hunk does not reach up to the function, or the function is a helper.
    unseen = function is None or (
        function.previous is None and re.search(r"\b(class|describe|mod)\b", function.code)
    )
    return bool(unseen and kept and (by_environment or not conditions or any(map(is_assertion, kept))))
