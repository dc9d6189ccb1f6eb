"""Test runners of ecosystems that need only a rule or two."""

from regreen.logs.rules import ANY_TEXT, EXCEPTION, Role, Rule, Tool, error, failed_test, summary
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

DART = Tool(
    "dart",
    Category.TEST,
    (failed_test(r"^\d+:\d\d \+\d+(?: ~\d+)? -\d+: (?P<test>.+) \[E\]$", message=(EXCEPTION, ANY_TEXT)),),
)

PESTER = Tool(
    "Pester",
    Category.TEST,
    (failed_test(r"^\s*\[-\] (?P<test>.+) [\d.]+m?s(?: \([^)]*\))?$", message=(ANY_TEXT,)),),
)

TOOLS = (EXUNIT, CLOJURE_TEST, TESTTHAT, DART, PESTER)
