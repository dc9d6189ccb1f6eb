"""Tools of ecosystems that need only a rule or two."""

from regreen.logs.rules import ANY_TEXT, Role, Rule, Tool, error, failed_test, summary, weak_error
from regreen.records.failures import Category

EXUNIT = Tool(
    "ExUnit",
    Category.TEST,
    (
        Rule(
            Role.TEST, 96, r"^ +\d+\) (?P<test>(?:doc)?test .* \([A-Z][\w.]*\))$", message=(r"\.exs?:\d+$\n",)
        ),
        error(r"^\*\* \(\w[\w.]*\) ", Category.BUILD),
        summary(r"^(?:\d+ doctests?, )?\d+ tests?, [1-9]\d* failures?"),
    ),
)

CLOJURE_TEST = Tool(
    "clojure.test",
    Category.TEST,
    (
        failed_test(
            r"^(?:FAIL|ERROR) in \((?P<test>[^)]+)\) \(", until="$", after=60, message=(r"^\s*actual: ",)
        ),
        summary(r"^(?:[1-9]\d* failures, \d+|0 failures, [1-9]\d*) errors\.$"),
    ),
)

TESTTHAT = Tool(
    "testthat",
    Category.TEST,
    (
        failed_test(
            r"^\s*(?:──|--) (?:\d+\. )?(?:Failure|Error)(?: \(.*?\))?: (?P<test>.+?)(?: \(@.*)? (?:─|-)*$",
            until=r"\s*$",
            after=40,
            message=(ANY_TEXT,),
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
    (weak_error(r"^(?:CONFLICT \(| ! \[(?:remote )?rejected\] )"),),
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

TOOLS = (EXUNIT, CLOJURE_TEST, TESTTHAT, TEX, TERRAFORM, SHELLCHECK, GIT, SCANNERS)
