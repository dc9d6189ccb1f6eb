"""Checkers and builders that need only a rule or two."""

from regreen.logs.rules import Tool, clue, error, weak_error
from regreen.logs.view import View
from regreen.records.failures import Category

_WARNING = r"(?i)\bwarning\b ?[:-]"


def _nearest_warning(view: View, line: int) -> range:
    start = view.number_of(_WARNING, range(line - 1, line - 300, -1)) or line
    return range(start, min(line, view.number_of(r"^(?!\s+\S)", range(start + 1, start + 12)) or start + 12))


LINTERS = Tool(
    "linter",
    Category.LINT,
    (
        error(r"^\S+\.mdx?:\d+(?::\d+)? (?:error )?MD\d{3}/"),
        error(r"^ *error (?:•|-) .*\.dart:\d+"),
        weak_error(r"^✖ +.* \[[a-z-]+\]$"),
    ),
)

STRICT_BUILDS = Tool(
    "",
    Category.BUILD,
    (
        weak_error(
            r"(?i:warnings (?:found and -Werror|treated as errors)|--warnings-as-errors option"
            r"|in strict mode!|Failing due to -Werror)",
            extent=_nearest_warning,
            message=(_WARNING,),
        ),
    ),
)

TEX = Tool(
    "TeX",
    Category.BUILD,
    (
        weak_error(
            r"^! (?:LaTeX Error|Undefined control|Package \w+ Error|Missing|Emergency stop|Font )",
            until="$^",
            after=6,
        ),
    ),
)

TERRAFORM = Tool(
    "terraform", Category.CONFIG, (weak_error(r"^│ Error: ", symptom=True, until="╵", after=30),)
)

SHELLCHECK = Tool(
    "shellcheck", Category.LINT, (error(r"^\s*\^-*\^? SC\d{4}", since=r"In .* line \d+:", after=0),)
)

GIT = Tool(
    "git",
    Category.OTHER,
    (
        weak_error(r"^(?:CONFLICT \(| ! \[(?:remote )?rejected\] )"),
        clue(
            49,
            r"^diff --git a/(?P<file>\S+)",
            until=r"(?![-+@ \\]|index |(?:new|deleted) file|$)",
            after=40,
            advice="The step changed tracked files: run it yourself and commit the result.",
        ),
    ),
)

SCANNERS = Tool(
    "scanner",
    Category.SECURITY,
    (
        weak_error(
            r"^(?:Found [1-9]\d* known vulnerabilit|Total: [1-9]\d* \((?:UNKNOWN|LOW|MEDIUM|HIGH|CRITICAL): "
            r"|Vulnerability #\d+: |>> Issue: \[B\d+)",
            until="$^",
            after=25,
        ),
        weak_error(r"^error: \d+ vulnerabilit(?:y|ies) found"),
        weak_error(r"leaks found: [1-9]"),
    ),
)

TOOLS = (LINTERS, STRICT_BUILDS, TEX, TERRAFORM, SHELLCHECK, GIT, SCANNERS)
