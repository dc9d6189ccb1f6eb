"""JavaScript's test runners, and TAP."""

import re

from regreen.logs.rules import (
    ANY_TEXT,
    EXCEPTION,
    Role,
    Rule,
    Tool,
    clue,
    epilogue,
    failed_test,
    success,
    summary,
)
from regreen.logs.view import View
from regreen.records.failures import Category

_JEST_END = (
    r"\s*● |\s?(?:PASS|FAIL) |Test Suites: |Summary of all failing|-{5,}\||\s+› \d+ snapshot|  console\.\w+"
)
_PLAYWRIGHT_TEST = r"(?P<test>(?:\[[^\]]+\] › )?\S+:\d+:\d+ › .*?)(?: \(retry #\d+\))?(?: (?:─|=)+)? *$"
_MOCHA_ERROR = r"^\s*(?:Uncaught )?\w*(?:Error|Exception)\b"


def _jest_name(match: re.Match[str], view: View, line: int) -> str | None:
    title = match["test"]
    return (
        None
        if re.match(
            r"Console$|Cannot log after|Test suite failed|\w+ (?:Error|Warning):?$|process\.exit|[A-Z]+WRAP",
            title,
        )
        else title
    )


def _mocha_name(match: re.Match[str], view: View, line: int) -> str | None:
    """The title runs over one line per suite and ends in a colon. The spec list above has none."""
    parts = [match["test"]]
    while not parts[-1].endswith(":"):
        text = view.text(line + len(parts))
        if not text.strip() or len(parts) > 20 or (len(parts) == 1 and not text.startswith(" " * 7)):
            return None
        if re.match(r"\s*(?:✓|✔|√|\d+\) |- )", text):
            return None
        parts.append(text.strip())
    return " ".join(parts).removesuffix(":")


def _mocha_failure(view: View, line: int) -> range:
    """Up to the end of its stack trace, since a message of several lines keeps no indentation."""
    trace = view.number_of(r"^\s+at |^  \d+\) ", range(line + 1, line + 200)) or line + 12
    return range(line, view.number_of(r"^(?!\s+at )", range(trace, trace + 50)) or trace + 50)


def _playwright_name(match: re.Match[str], view: View, line: int) -> str:
    return re.sub(r":\d+:\d+(?= › )", "", match["test"], count=1)


def _playwright_flake(match: re.Match[str], view: View, line: int) -> str | None:
    heading = view.find(r"^  \d+ (\w+)", range(line - 1, line - 500, -1))
    return _playwright_name(match, view, line) if heading and heading[1] == "flaky" else None


def _node_name(match: re.Match[str], view: View, line: int) -> str | None:
    """A suite's closing line looks like a test's, but has no error below it."""
    below = view.text(line + 1)
    return (
        match["test"] if below.startswith(match["margin"] + "  ") and "subtests failed" not in below else None
    )


def _tap_name(match: re.Match[str], view: View, line: int) -> str | None:
    if re.search(r"(?i)# *(?:todo|skip)", match["test"]):
        return None
    closes_subtests = re.match(r"\s+1\.\.\d+$", view.text(line - 1))
    return None if closes_subtests else re.sub(r" # time=.*", "", match["test"])


JEST = Tool(
    "jest",
    Category.TEST,
    (
        failed_test(
            r"^  ● (?P<test>\S.*)",
            followed_by=r"^(?:\s*$|    \S)",
            name=_jest_name,
            until=_JEST_END,
            message=(ANY_TEXT,),
        ),
        summary(r"^(?:Tests|Test Suites): +\d+ failed"),
        Rule(
            Role.TEST,
            96,
            r"^  ● Test suite failed to run",
            since=r"\s?FAIL ",
            name=lambda _, view, line: (
                (file := view.find(r"FAIL +(?:\S+ +)??(\S+\.\w+)", range(line - 1, line - 100, -1)))
                and file[1]
            ),
            until=_JEST_END,
            message=(r"^\s+(?:\w*Error\b|Cannot find)", r"^    \S"),
        ),
        Rule(Role.ERROR, 80, r"^Jest: .*coverage threshold", advice="Cover the new code with tests."),
        success(r"^Tests: +(?:\d+ (?:skipped|todo), )*\d+ passed"),
    ),
    rerun=lambda test: ["npx", "jest", *(["-t", test.replace(" › ", " ")] if " " in test else [test])],
)

VITEST = Tool(
    "vitest",
    Category.TEST,
    (
        failed_test(
            r"^ FAIL  (?:\|[^|]+\| | \S+  )?(?P<test>\S+ > .*|\S+\.\w+)(?: \[ \S+ \])?$",
            followed_by=r"^(?: FAIL  |\w*Error|\S+: )",
            until=r"⎯+(?:\[\d+/\d+\]| \w)| Test Files ",
            message=(r"^(?! FAIL )\S",),
        ),
        Rule(
            Role.ERROR,
            80,
            r"^(?:⎯)+ (?:Unhandled (?:Rejection|Error)|Uncaught Exception|Startup Error) ",
            until="⎯",
            after=40,
            message=(ANY_TEXT,),
        ),
        summary(r"^ +(?:Tests|Test Files)  \d+ failed"),
    ),
    rerun=lambda test: ["npx", "vitest", "run", test.partition(" > ")[0]],
)

MOCHA = Tool(
    "mocha",
    Category.TEST,
    (
        failed_test(
            r"^  \d+\) (?P<test>\S.*)",
            name=_mocha_name,
            extent=_mocha_failure,
            message=(_MOCHA_ERROR, r"^ {5,6}(?!at )\S.*[^:]$"),
        ),
        summary(r"^  [1-9]\d* failing$"),
    ),
    rerun=lambda test: ["npx", "mocha", "--fgrep", test],
)

PLAYWRIGHT = Tool(
    "playwright",
    Category.TEST,
    (
        Rule(
            Role.TEST,
            97,
            rf"^ +\d+\) {_PLAYWRIGHT_TEST}",
            name=_playwright_name,
            until=r" +\d+\) |  \d+ (?:failed|flaky|passed)|\s+(?:Retry #\d|attachment #)|\S",
            message=(EXCEPTION, ANY_TEXT),
        ),
        Rule(Role.RECOVERED, 0, rf"^    {_PLAYWRIGHT_TEST}", name=_playwright_flake, after=0),
        summary(r"^  [1-9]\d* failed$"),
    ),
    rerun=lambda test: [
        "npx",
        "playwright",
        "test",
        "--grep",
        re.escape(test.rpartition(" › ")[2]).replace("\\ ", " "),
    ],
)

BUN = Tool(
    "bun",
    Category.TEST,
    (
        failed_test(
            r"^(?:\(fail\) (?P<test>.+?)(?: \[[\d.]+m?s\])?)$",
            extent=lambda view, line: range(
                (
                    view.number_of(
                        r"^\((?:pass|fail|skip|todo)\) |^\S+\.[jt]sx?:$|failed:$",
                        range(line - 1, line - 80, -1),
                    )
                    or line - 1
                )
                + 1,
                line + 1 + view.text(line + 1).startswith("  ^"),
            ),
            message=(r"^error: ", EXCEPTION, r"^  \^ \w"),
        ),
        summary(r"^ ?[1-9]\d* (?:fail|tests? failed:)$"),
    ),
)

NODE_TEST = Tool(
    "node:test",
    Category.TEST,
    (
        failed_test(r"^(?P<margin> *)✖ (?P<test>.+) \([\d.]+ms\)$", name=_node_name, message=(ANY_TEXT,)),
        summary(r"^(?:ℹ|#) fail +[1-9]"),
    ),
)

TAP = Tool(
    "TAP",
    Category.TEST,
    (
        failed_test(
            r"^\s*not ok(?: \d+)? (?:- )?(?P<test>[^\d\s-].*|\d+\D.*)",
            name=_tap_name,
            until=r"\s*(?:(?:not )?ok \d|1\.\.\d|\.\.\.$|# (?:Subtest|tests|Looks like))|[^\s#]",
            after=80,
            message=(
                r"^\s*(?:error|message): (?![|>]-?$)",
                r"^\s+(?!---|\w+:|#)\S",
                r"\bgot: ",
                r"^#   `.* failed",
            ),
        ),
        failed_test(
            r"^\s*#   Failed test '(?P<test>.*)'",
            until=r"\s*#   Failed test|\s*# Looks|(?!\s*#)",
            message=(r"^\s*#(?!   at )\s+\S",),
        ),
        summary(
            r"^(?:Failed \d+/\d+ subtests|# (?:Looks like you failed|failed \d+ among)|\S+ +\(Wstat: [1-9])"
        ),
        clue(48, r"Dubious, test returned", after=1, until="$"),
        epilogue(r"^(?:Result: FAIL|  Parse errors: )"),
    ),
)

JASMINE = Tool(
    "jasmine",
    Category.TEST,
    (failed_test(r"^\d+\) (?P<test>\S.*)", followed_by=r"^  Message:$", message=(r"^  Message:$\n",)),),
)

DENO = Tool(
    "deno",
    Category.TEST,
    (
        failed_test(
            r"^(?P<test>\S.*) => \S+:\d+:\d+$",
            hint=r" => \S+:\d+:\d+$",
            followed_by=r"^error: ",
            until=r".* => \S+:\d+:\d+$| FAILURES",
            after=60,
            message=(ANY_TEXT,),
        ),
    ),
)

KARMA = Tool(
    "karma",
    Category.TEST,
    (
        failed_test(
            r"^\s*[A-Z][\w ]+ [\d.]+ \([^)]+\) (?P<test>\S.*) FAILED$", hint=" FAILED$", message=(ANY_TEXT,)
        ),
    ),
)

TOOLS = (JEST, VITEST, PLAYWRIGHT, MOCHA, BUN, NODE_TEST, TAP, JASMINE, DENO, KARMA)
