"""RSpec, Minitest, RuboCop and Bundler."""

import re

from regreen.logs.rules import Role, Rule, Tool, epilogue, error, failed_test, summary
from regreen.records.failures import Category

RSPEC = Tool(
    "rspec",
    Category.TEST,
    (
        Rule(
            Role.TEST,
            96,
            r"^  \d+\) (?P<test>\S.*)",
            followed_by=r"^ {5,}(?:Failure/Error:|Got \d+ failure)",
            message=(
                r"^ +[A-Z][\w:]*(?:Error|Exception|Invalid|NotFound):$\n",
                r"^ {7,8}(?:expected|\S.*received)",
                r"Failure/Error: ",
            ),
        ),
        failed_test(r"^rspec '?\S+ # (?P<test>.+)", after=0),
        error(
            r"^An error occurred (?:while loading|in a `)",
            until=r"An error occurred|Finished in|No examples",
            after=40,
            message=(r"^[A-Z][\w:]*:$\n",),
        ),
        summary(r"^\d+ examples?, (?:[1-9]\d* failures?|.*errors? occurred)"),
    ),
    rerun=lambda test: ["bundle", "exec", "rspec", "-e", test],
)

MINITEST = Tool(
    "minitest",
    Category.TEST,
    (
        Rule(
            Role.TEST,
            96,
            r"^ *(?:\d+\) )?(?:Failure|Error):$",
            followed_by=r"^\S.*#test_",
            name=lambda _, view, line: re.sub(r"(?: \[.*\])?:$", "", view.text(line + 1)),
            until="$",
            after=100,
            message=(r"#test_.*\n",),
        ),
        summary(r"^\d+ (?:runs|tests), \d+ assertions, (?:[1-9]|0 failures, [1-9])"),
    ),
)

RUBOCOP = Tool(
    "rubocop",
    Category.LINT,
    (
        error(r"^\S+:\d+:\d+: [CWEF]: ", until=r"\S+:\d+:\d+: |$", after=3),
        summary(r"^\d+ files? inspected, [1-9]"),
    ),
)

BUNDLER = Tool(
    "bundler",
    Category.DEPENDENCY,
    (
        error(
            r"^(?:Bundler could not find compatible|Could not find (?:gem |compatible versions"
            r"|\S+ in (?:any|locally))|Your Ruby version is|\S+ requires ruby version)",
            symptom=True,
        ),
        epilogue(r"^(?:(?:rake|rails) aborted!|Tasks: TOP|\(See full trace)"),
    ),
)

TOOLS = (RSPEC, MINITEST, RUBOCOP, BUNDLER)
