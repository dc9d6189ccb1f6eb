"""The Go toolchain and golangci-lint."""

import re

from regreen.logs.rules import Tool, error, failed_test, summary
from regreen.logs.view import View
from regreen.records.failures import Category

_PACKAGE_RESULT = r"^FAIL\s+(\S+)\s"
_FAILED = r"^(?P<margin> *)--- FAIL: (?P<test>\S+)"
_GO_FILE = r"(?:vet: )?\S+\.go:\d+(?::\d+)?: "
_MESSAGE = (
    r"^(?:panic: |WARNING: DATA RACE)",
    r"^\s+Error:\s+\S",
    r"(?i)^\s+\S+\.go:\d+: .*(?:want|expect|got|error|fail)",
    r"^\s+\S+\.go:\d+: \S",
    r"^\s+(?!---)\S",
)


def _qualified(test: str, view: View, line: int) -> str:
    package = view.landmark(_PACKAGE_RESULT, line)
    return f"{package[1]}.{test}" if package else test


def _leaf_name(match: re.Match[str], view: View, line: int) -> str | None:
    """A test also fails when one of its subtests does."""
    following = view.landmark(_FAILED, line)
    if following and following["test"].startswith(match["test"] + "/"):
        return None
    return _qualified(match["test"], view, line)


def _output(view: View, line: int) -> range | None:
    """A test's output follows its result, except with -v, where it comes under an earlier heading."""
    below = view.text(line + 1)
    if below.startswith("panic: "):
        return range(line, view.number_of(r"^(?:FAIL|exit status)", range(line + 1, line + 60)) or line + 60)
    if "race detected during" in below:
        race = view.number_of(r"^WARNING: DATA RACE", range(line - 1, line - 200, -1))
        return range(race or line, line + 2)
    if re.match(r"\s+(?!--- )\S", below):
        return None
    test = view.text(line).partition("FAIL: ")[2].partition(" ")[0]
    start = view.number_of(rf"^=== (?:RUN|CONT|NAME) +{re.escape(test)}$", range(line - 1, line - 1500, -1))
    if start is None:
        return range(line, line + 1)
    return range(start + 1, view.number_of(r"^=== [A-Z]+ |^ *--- [A-Z]+: ", range(start + 1, line)) or line)


def _listed_name(match: re.Match[str], view: View, line: int) -> str | None:
    """gotestsum and `-json` give subtests before their parent."""
    earlier = view.landmark(match.re.pattern, line - 1, above=True)
    if earlier and earlier["test"].startswith(match["test"] + "/"):
        return None
    return f"{match['package']}.{match['test']}".lstrip(".")


def _json_output(view: View, line: int) -> range:
    test = view.text(line).partition('"Test":')[2].partition(",")[0]
    said = view.number_of(rf'"Test":{re.escape(test)},"Output":" +\S+\.go:', range(line - 1, line - 300, -1))
    return range(said or line, (said or line) + 1)


def _timed_out(match: re.Match[str], view: View, line: int) -> str:
    return _qualified(view.text(line + 2).split()[0], view, line)


def _rerun(name: str) -> list[str]:
    package, _, test = re.sub(r"\.(?=Test|Example|Fuzz|Benchmark)", "\n", name, count=1).rpartition("\n")
    return ["go", "test", package or "./...", "-run", test]


GO_TEST = Tool(
    "go test",
    Category.TEST,
    (
        failed_test(_FAILED, name=_leaf_name, extent=_output, message=_MESSAGE),
        failed_test(
            r"^=== FAIL: (?P<package>\S+) (?P<test>(?:Test|Example|Fuzz)\S*) ",
            name=_listed_name,
            message=_MESSAGE,
        ),
        failed_test(
            r'^\{(?:"Time":"[^"]*",)?"Action":"fail","Package":"(?P<package>[^"]+)","Test":"(?P<test>[^"]+)"',
            name=_listed_name,
            extent=_json_output,
            message=(r"\.go:",),
        ),
        failed_test(
            r"^panic: test timed out after",
            followed_by=r"^\t\t\S+ \(",
            reach=2,
            name=_timed_out,
            until="FAIL",
            after=80,
        ),
        error(
            r"^(?:panic: |fatal error: |WARNING: DATA RACE)",
            followed_by=r"^goroutine \d|by goroutine",
            reach=6,
            until=r"FAIL|exit status|={18}",
            after=40,
        ),
        summary(r"^FAIL\s+\S+\s+[\d.]+s"),
        summary(r"^FAIL\s+\S+ \[(?:build|setup) failed\]", Category.BUILD),
    ),
    rerun=_rerun,
)

GOLANGCI_LINT = Tool("golangci-lint", Category.LINT, (error(rf"^{_GO_FILE}.* \([a-z][a-z0-9]+\)$"),))

GO_BUILD = Tool(
    "go",
    Category.BUILD,
    (
        error(
            r"^(?:go: |\S+\.go:\d+:\d+: )?(?:missing go\.sum entry|no required module provides"
            r"|updates to go\.mod needed)",
            Category.DEPENDENCY,
            advice="Run `go mod tidy` and commit the result.",
        ),
        error(
            rf"^{_GO_FILE}(?:[\w.]+ (?:format %|call (?:has|needs))|unreachable code"
            rf"|.* (?:passes|copies) lock|struct field tag)",
            Category.LINT,
        ),
        error(r"^(?:vet: )?\S+\.go:\d+:\d+: ", symptom=True),
    ),
)

TOOLS = (GO_TEST, GOLANGCI_LINT, GO_BUILD)
