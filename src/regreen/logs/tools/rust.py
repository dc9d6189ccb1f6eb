"""Cargo, rustc, clippy, rustfmt and nextest."""

import re

from regreen.logs.rules import Tool, epilogue, error, failed_test, recovered, summary, weak_error
from regreen.records.failures import Category

_NEXTEST_CASE = r"\[ *>? *[\d.]+s\] (?:\([^)]*\) )?(?P<test>\S+ +\S+)"
_DIAGNOSTIC_END = r"$|error|warning"


CARGO_TEST = Tool(
    "cargo test",
    Category.TEST,
    (
        failed_test(
            r"^---- (?P<test>.+) stdout ----$",
            until=r"---- .+ stdout ----$|failures:$|successes:$",
            message=(r"panicked at '", r"panicked at .*:$\n", r"^(?:Error|error(?:\[\w+\])?): ", r"\S"),
        ),
        failed_test(r"^test (?P<test>.+?)(?: - should panic)? \.\.\. FAILED$", after=0),
        error(
            r"^thread '.*' (?:\(\d+\) )?panicked at ",
            None,
            until=r"note: run with|$",
            after=30,
            message=(r"panicked at .*:$\n",),
        ),
        summary(r"^test result: FAILED"),
        epilogue(r"^error: (?:test (?:run )?failed|\d+ targets? failed|doctest failed)"),
    ),
    rerun=lambda test: ["cargo", "test", "--doc" if " (line " in test else test],
)

NEXTEST = Tool(
    "nextest",
    Category.TEST,
    (
        failed_test(
            rf"^ *(?:TRY \d+ )?(?:FAIL|SIG[A-Z]+|ABORT|TIMEOUT|TMT|LEAK-FAIL) {_NEXTEST_CASE}",
            name=lambda match, *_: re.sub(" +", " ", match["test"]),
            until=r" *(?:TRY \d+ )?[A-Z][A-Za-z-]+ \[|─{5,}$|-{12}$|error: test run",
            message=(r"panicked at '", r"panicked at .*:$\n", r"^\s*Error: "),
        ),
        recovered(rf"^ *(?:TRY \d+ PASS|FLAKY \d+/\d+) {_NEXTEST_CASE}", after=0),
        summary(r"^ *Summary \[.*\d+ (?:failed|timed out)"),
    ),
    rerun=lambda test: ["cargo", "nextest", "run", test.rpartition(" ")[2]],
)

CLIPPY = Tool(
    "clippy",
    Category.LINT,
    (
        error(
            r"^error: ", followed_by=r"rust-clippy/|-D (?:warnings|clippy)", reach=24, until=_DIAGNOSTIC_END
        ),
    ),
)

RUSTC = Tool(
    "rustc",
    Category.BUILD,
    (
        error(r"^error\[E\d+\]: ", until=_DIAGNOSTIC_END),
        error(r"^error: `\S+` should be `", Category.LINT, until=_DIAGNOSTIC_END),
        error(r"^error: ", followed_by=r"^ *--> ", reach=2, until=_DIAGNOSTIC_END),
        weak_error(
            r"^error: (?:linking with|failed to run custom build)",
            symptom=True,
            until=r"error|warning: build failed",
            after=200,
        ),
        weak_error(
            r"^error: (?:failed to (?:select a version|get `|load source|download|parse lock)"
            r"|no matching package|the lock file .* needs)",
            Category.DEPENDENCY,
            symptom=True,
            until=r"error",
            after=30,
        ),
        summary(r"^error: (?:could not (?:compile|document)|aborting due to)"),
        epilogue(r"^(?:For more information about (?:this|an) error|Some errors have detailed)"),
    ),
)

RUSTFMT = Tool(
    "rustfmt",
    Category.FORMAT,
    (error(r"^Diff in \S.*(?: at line |:)\d+:", until=r"Diff in |[^ +-]", after=40),),
    advice="Run `cargo fmt` and commit the result.",
)

TOOLS = (CARGO_TEST, NEXTEST, CLIPPY, RUSTC, RUSTFMT)
