"""Python's test runners, checkers and installers."""

import re

from regreen.logs.rules import (
    ANY_TEXT,
    Role,
    Rule,
    Tool,
    clue,
    epilogue,
    error,
    failed_test,
    section,
    success,
    summary,
    weak_error,
)
from regreen.logs.view import View
from regreen.records.failures import Category

_PYTEST_SECTION_END = r"_{1,} .* _{1,}$(?<!_ _)|={3,} |-{3,} (?:Captured|coverage|generated)|!{3,} "
_PYTEST_SECTION = r"^=+ (FAILURES|ERRORS|X?PASSES|XFAILURES|RERUNS) =+$"
_PYTEST_NODE = r"[^\s:]+\.(?:py|rst|txt|md|ya?ml|ipynb)::[^\s\[]+(?:\[.*?\])?"
_RAISED = r"^(?!Traceback|During handling|The above exception)(?:\w+\.)*\w+(?::|$)"


def _pytest_heading(match: re.Match[str], view: View, line: int) -> str | None:
    title = re.sub(r"^\[doctest\] |^(\w[\w.]*) [\[(].*[\])]$", r"\1", match["test"])
    heading = view.landmark(_PYTEST_SECTION, line, above=True)
    if (
        " " in title.partition("[")[0]
        or not title.strip("_")
        or (heading and heading[1] not in ("FAILURES", "ERRORS"))
    ):
        return None
    if title.endswith(".py") and "ERROR collecting" not in match[0]:
        crashed = view.find(r"crashed while running '(.+)'", range(line + 1, line + 4))
        return crashed and crashed[1]
    if view.landmark(r"^(?:FAILED|ERROR) \S+\.\w+\b", line) or title.endswith(".py"):
        return title
    if not re.search(r"(?i)test|[.\[]", title):
        return None
    # With no summary to give the file, take the first test file in the traceback.
    end = view.number_of(f"^(?:{_PYTEST_SECTION_END})", range(line + 1, line + 400)) or line + 400
    frame = view.find(r"^((?:\S*/)?(?:test_[^\s/]*|[^\s/]*_test)\.py):\d+: ?", range(line + 1, end))
    path, bracket, arguments = title.partition("[")
    name = path.replace(".", "::") + bracket + arguments
    return f"{frame[1]}::{name}" if frame else name


def _one_line_traceback(view: View, line: int) -> range | None:
    """`--tb=line` gives the place apart from the test's name, with only the message to join them."""
    message = view.text(line).partition(" - ")[2].removesuffix("...")
    above = range(line - 1, line - 100, -1)
    found = (n for n in above if message and view.text(n).partition(": ")[2].startswith(message))
    return next((range(n, n + 1) for n in found if re.match(r"\S+\.py:\d+: ", view.text(n))), None)


def _unittest_name(match: re.Match[str], view: View, line: int) -> str:
    test, owner = match["test"], match["owner"]
    if not owner or "_FailedTest" in owner or "ModuleImportFailure" in owner:
        return test
    return owner if owner.endswith(f".{test}") else f"{owner}.{test}"


PYTEST = Tool(
    "pytest",
    Category.TEST,
    (
        failed_test(
            r"^_+ (?:ERROR (?:collecting|at (?:setup|teardown) of) )?(?P<test>[^\s_].*|_\w.*) _+$",
            name=_pytest_heading,
            until=_PYTEST_SECTION_END,
            message=(
                r"^E +(?:\w+\.)*\w*(?:Error|Exception|Failed|Warning|Exit)\b",
                r"^E +\S",
                r"^(?:\w+\.)*\w+(?:Error|Exception)\b|^UNEXPECTED EXCEPTION|crashed while running|^\[XPASS",
                r"^Expected:$",
            ),
        ),
        section(_PYTEST_SECTION),
        failed_test(
            rf"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(?:FAILED|ERROR) (?P<test>{_PYTEST_NODE}|\S+\.py)(?: - .*"
            rf"| *)$",
            extent=_one_line_traceback,
            after=0,
        ),
        failed_test(rf"^(?P<test>{_PYTEST_NODE}) (?:<- \S+ )?(?:FAILED|ERROR)\b", after=0),
        error(
            r"^ImportError while loading conftest",
            until=r"$^",
            after=40,
            message=(r"^E +\w+(?:Error|Exception)\b", r"^E "),
        ),
        error(
            r"^(?:FAIL Required test coverage|(?:ERROR: )?Coverage failure: )",
            advice="Cover the new code with tests.",
        ),
        weak_error(
            r"^(?:INTERNALERROR> \w+(?:Error|Exception)|E   +\w+(?:Error|Exception)\b|\++ Timeout \++$)"
        ),
        clue(50, r"^=* ?no tests ran in ", advice="Check the paths and markers that select the tests."),
        summary(r"^=* ?\d+ (?:failed|passed.* \d+ errors?|errors?)\b.* in [\d.]+ ?s"),
        success(r"^=* ?\d+ passed(?:, \d+ (?:skipped|warnings?|xfailed|xpassed|deselected))* in [\d.]+ ?s"),
        epilogue(
            r"^(?:ERROR: +(?:InvocationError|\S+: commands failed)| *\S+: (?:FAIL code|exit \d+ \()"
            r"|  evaluation failed|nox > (?:Session|Command) .*failed)"
        ),
    ),
    rerun=lambda test: ["pytest", test],
)

UNITTEST = Tool(
    "unittest",
    Category.TEST,
    (
        failed_test(
            r"^(?:FAIL|ERROR): (?P<test>\S.*?)(?: \((?P<owner>[\w.]+)\)(?: [\[(].*)?)?$",
            followed_by=r"^-{70}$",
            reach=2,
            name=_unittest_name,
            until=r"={70}$|Ran \d+ tests? in|-+ >> begin captured",
            message=(r"^(?:\w+\.)*\w*(?:Error|Exception)\b(?!: Failed to import test)", _RAISED),
        ),
        summary(r"^FAILED \((?:SKIP|failures|errors)="),
    ),
    rerun=lambda test: ["python", "-m", "unittest", test],
)

MYPY = Tool(
    "mypy",
    Category.TYPE,
    (
        error(
            r"^\S+\.pyi?:(?:\d+:){0,4} error: ",
            until=r"\S+: error: |Found \d+ error|(?!\S+\.pyi?:|\s|[a-z\"(\[])",
        ),
        summary(r"^Found \d+ errors? in \d+ files? \("),
    ),
)

PYRIGHT = Tool(
    "pyright",
    Category.TYPE,
    (
        error(r"^\s*\S+\.pyi?:\d+:\d+ - error: "),
        summary(r"^[1-9]\d* errors?, \d+ warnings?, \d+ (?:informations?|notes?)"),
    ),
)

RUFF = Tool(
    "ruff",
    Category.LINT,
    (
        error(
            r"^(?:[A-Z]{1,5}\d{3,4}|[a-z]+-[a-z-]+:) \S",
            followed_by=r"^\s*--> \S+\.(?:pyi?|ipynb)",
            until=r"$",
        ),
        error(
            r"^(?:::error .*::)?\S+\.(?:pyi?|ipynb)(?::cell \d+)?:\d+:\d+: (?:[A-Z]{1,5}\d{3,4}\b"
            r"|SyntaxError|invalid-syntax)"
        ),
        summary(r"^(?:Found \d+ errors?(?:\.| \(\d+ fixed.*)$|\[\*\] \d+ fixable)"),
    ),
)

FORMATTERS = Tool(
    "formatter",
    Category.FORMAT,
    (
        error(r"^Would reformat: (?P<file>.+)", advice="Run `ruff format` and commit the result."),
        error(r"^unformatted: File would be", until=r"$", advice="Run `ruff format` and commit the result."),
        error(
            r"^(?:would reformat|reformatted) (?P<file>\S+)", advice="Run `black .` and commit the result."
        ),
        error(
            r"^ERROR: (?P<file>.+) Imports are incorrectly sorted",
            advice="Run `isort .` and commit the result.",
        ),
        summary(r"^\d+ files? (?:would be )?reformatted"),
    ),
)

PRE_COMMIT = Tool(
    "pre-commit",
    Category.LINT,
    (
        weak_error(
            r"^\S.*\.\.\.Failed$",
            hint=r"\.\.\.Failed$",
            followed_by=r"^- hook id",
            until=r".*\.\.\.(?:\(no files to check\))?(?:Passed|Failed|Skipped)$|pre-commit hook\(s\)",
            after=60,
            message=(r"^(?!- (?:hook id|exit code|duration|files were))\S",),
        ),
    ),
    advice="Run `pre-commit run --all-files` and commit the result.",
)

PIP = Tool(
    "pip",
    Category.DEPENDENCY,
    (
        error(
            r"^\s*ERROR: Cannot install .* conflicting dependencies",
            until=r"To fix this|ERROR",
            after=30,
            advice="Loosen or move one of the conflicting pins.",
        ),
        error(
            r"^\s*(?:ERROR: )?Could not (?:find a version that|install packages due)",
            symptom=True,
            after=1,
            until=r"$",
        ),
        error(
            r"^\s*ERROR: (?:Package '.*' requires a different|Invalid requirement"
            r"|Could not open requirements|THESE PACKAGES DO NOT|.* is not a supported wheel)"
        ),
        Rule(
            Role.ERROR,
            84,
            r"^\s*× .* did not run successfully",
            until=r"\s*(?:\[end of output\]|note: This error)",
            symptom=True,
            message=(r"(?:fatal )?error: (?!Command|command)", r"^\s*\w+(?:Error|Exception): ", r"(?i)error"),
        ),
        summary(
            r"^\s*(?:ERROR: )?(?:ResolutionImpossible|No matching distribution|Failed building wheel"
            r"|Failed to build \w)"
        ),
        epilogue(
            r"^\s*(?:error: (?:subprocess-exited|failed-wheel|metadata-generation)"
            r"|× (?:Failed to build installable|Encountered error))"
        ),
    ),
)

UV = Tool(
    "uv",
    Category.DEPENDENCY,
    (
        error(r"^\s*(?:×|error:) No solution found when resolving", message=(ANY_TEXT,), until=r"$"),
        error(
            r"^error: The lockfile at .* needs to be updated", advice="Run `uv lock` and commit the result."
        ),
        error(
            r"^\s*(?:×|error:) Failed to (?:download|fetch|build|prepare) ?[`:ad]",
            symptom=True,
            until=r"\s*(?:help|hint):",
            after=40,
        ),
        error(r"^pyproject.toml changed significantly", advice="Run `poetry lock` and commit the result."),
    ),
)

CONDA = Tool(
    "conda",
    Category.DEPENDENCY,
    (
        error(
            r"^(?:PackagesNotFound|Unsatisfiable|LibMambaUnsatisfiable|ResolvePackageNotFound)(?:Error)?:",
            until=r"Current channels",
            after=15,
        ),
    ),
)

PYLINT = Tool("pylint", Category.LINT, (error(r"^\S+\.py:\d+: ?\[?[CRWEF]\d{4}"),))

TOOLS = (PYTEST, UNITTEST, MYPY, PYRIGHT, FORMATTERS, RUFF, PYLINT, PRE_COMMIT, PIP, UV, CONDA)
