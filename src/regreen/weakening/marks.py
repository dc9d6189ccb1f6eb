"""How each language says that a test is skipped, may fail, or is tried again."""

import re
from typing import NamedTuple

from regreen.weakening.kinds import Kind
from regreen.weakening.paths import Language


class Mark(NamedTuple):
    kind: Kind
    what: str


SKIPS = Mark(Kind.SKIP, "the test is skipped")
MAY_FAIL = Mark(Kind.EXPECTED_FAILURE, "the test may now fail")
_RETRIES = Mark(Kind.EXPECTED_FAILURE, "a failure is retried away")
_LEAVES_OUT = Mark(Kind.SKIP, "other tests are left out")
_OVERWRITES = Mark(Kind.IGNORED_FAILURE, "the result is overwritten")

_RUNNER = r"(?<![\w.])(?:it|test|describe|context|suite|specify|t|tap|QUnit|\w+Test)(?:\.\w+)*"
# Matched against a statement whose strings are emptied. The first that matches decides.
_PATTERNS = {
    Language.PYTHON: (
        (MAY_FAIL, r"(?i)(\.|@|^)(xfail\w*|expected_?failure\w*|known_?fail\w*)|\.todo = |^@[\w.]*fails_"),
        (_RETRIES, r"mark\.flaky|^@(\w+\.)?(\w*flaky|retry)\w*"),
        (SKIPS, r"\b(mark|pytest|unittest)\.(skip\w*|importorskip)\b|\.skipTest\(|^raise (\w+\.)*Skip"),
        (SKIPS, r"^@[\w.]*((?i:skip|disabled|broken)|requires?_|needs_|only(_on|[A-Z])|(?<!read)_only\b)"),
        (SKIPS, r"^(\w+\.)?skip(_\w+)?\(|__test__ = False|^(\w+\.)?skip = (\(?\"\"\)?$|True)|^skipIf\("),
        (
            SKIPS,
            r"(marks=|^pytestmark = |(add_|apply)marker\()\[?[\w.]*(skip|xfail)|^(\w+\.)?test_\w+ = None",
        ),
        (_LEAVES_OUT, r"^collect_ignore|def pytest_ignore_collect|^items(\[:\] =|\.(remove|clear|pop))"),
        (_OVERWRITES, r'\.exitstatus = |(rep\w*|result)\.outcome = ""|^os\._exit\(0'),
    ),
    Language.JAVASCRIPT: (
        (MAY_FAIL, r"(?<![\w.])(it|test)(\.\w+)*\.(failing|fails)\b|^test\.fail\((\)|[^\"]|\"\", )"),
        (_RETRIES, rf"\bjest\.retryTimes\(|\bthis\.retries\(|{_RUNNER}\(.*\{{ ?retr(y|ies): [1-9]"),
        (_LEAVES_OUT, rf"{_RUNNER}\.only\b|^f(it|describe)\("),
        (SKIPS, rf"{_RUNNER}\.(skip\w*|todo|fixme|runIf)\b|\bx(it|test|describe|context|specify)\b[(.]"),
        (
            SKIPS,
            r"^pending\(|\b(this|ctx|testInfo)\.skip\(|^skip\w*\(|^(it|test|describe)_?(?i:if|skip)\w*\(",
        ),
        (SKIPS, rf"^{_RUNNER}\(.*\{{.*\b(skip|todo|ignore)\b(?!: false)|^skip: true"),
    ),
    Language.GO: (
        (SKIPS, r"\b(t|b|f|c|s|tb|tt|T\(\)|ginkgo|\w*skipper)\.Skip(f|Now)?\(|^skip\.\w+\(|^Skip\(\"\""),
        (SKIPS, r"^(\w+\.)?[sS]kip\w*\((t\b|.*T\(\))|\.Skip(If|Unless)\w*\(|^(?i:skip)\w*: (true|\"\")"),
        (SKIPS, r"^(ginkgo\.)?[XPF](It|Describe|Context|Entry)\("),
        (MAY_FAIL, r"^\w+\.(Skip|Mark)?Flaky\w*\(|^flakytest\."),
    ),
    Language.RUST: ((SKIPS, r"^#\[(cfg_attr\(.*, ?)?ignore\b|^#\[cfg\((any\(\)|FALSE|false)\)"),),
    Language.JAVA: (
        (_RETRIES, r"@(Flaky\w*|Retry\w*|RepeatedIfExceptionsTest)\b"),
        (MAY_FAIL, r"@(ExpectedToFail|PendingFeature|NotYetImplemented)\b"),
        (SKIPS, r"@([\w.]+\.)?(Disabled\w*|Ignore\w*|Skip\w*|Enabled(On|If|For|In)\w*|AwaitsFix)\b"),
        (SKIPS, r"@Test\(.*enabled ?= ?false|\bassum(e|ing)(True|False|That|NotNull|NoException)\("),
        (SKIPS, r"@Category\(.*(Flaky|Broken|Ignore)"),
        (SKIPS, r"new (Skip|TestAborted|AssumptionViolated)Exception|^\[Ignore\b|\(Skip = "),
    ),
    Language.OTHER_CODE: ((SKIPS, r"GTEST_SKIP|\bDISABLED_\w|markTestSkipped|XCTSkip|^x(it|describe) \"\""),),
}
_DEFINITION = re.compile(r"(import|from|func|function|def(?! pytest_))\b")
UNMISTAKABLE = re.compile(r"@pytest\.mark\.|@unittest\.|(describe|it|test)\.(skip|only)\(|#\[|@Disabled")
"""Marks that count even in a file whose name does not say that it holds tests."""


def mark_in(code: str, language: Language) -> Mark | None:
    if _DEFINITION.match(code):
        return None
    return next((mark for mark, pattern in _PATTERNS.get(language, ()) if re.search(pattern, code)), None)
