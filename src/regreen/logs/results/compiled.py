"""The test runners of Go, Rust, the JVM, .NET and C++, and Bazel."""

import re

from regreen.logs.results.streams import TIME, TIME_AND_UNIT, Rule, Seen, Stream, named, pending_in
from regreen.logs.view import LONGEST_TEXT
from regreen.records.testing import Outcome

_MAVEN_LEVEL = r"(?:\[(?:INFO|WARNING|ERROR)\] )?"


def _go_package(stream: Stream, seen: Seen) -> None:
    package, rest = seen.match["package"], seen.match["rest"]
    if "(cached)" not in rest:
        for test in stream.unplaced:
            stream.ledger.note(f"{package}.{test.match['test']}", test.outcome, test.seconds)
        whole = seen.outcome is Outcome.PASSED and "no tests to run" not in rest
        stream.ledger.end_suite("go", package, whole=whole)
    stream.unplaced.clear()


def _nextest(stream: Stream, seen: Seen) -> None:
    match = seen.match
    name = f"{match['binary']} {match['test']}"
    attempt = int(match["attempt"] or match["flaky"] or 1)
    stream.ledger.note(name, seen.outcome, seen.seconds, attempt, final=not match["attempt"])


def _gradle(stream: Stream, seen: Seen) -> None:
    *suites, test = seen.match["test"].split(" > ")
    test = test.removesuffix("()")
    if suites[0].startswith(("Gradle suite", "Gradle test", "Gradle Test")) or "." in test.partition("[")[0]:
        suites = [suite for suite in suites if "." in suite and not test.startswith(suite)]
    stream.ledger.note(".".join([*suites, test]), seen.outcome)


def _surefire_class(stream: Stream, seen: Seen) -> None:
    """Old versions name the class only as it starts, which tells nothing when several run at once."""
    started = stream.pending.pop("surefire", set())
    suite = seen.match["suite"] or (started.pop() if len(started) == 1 else "")
    if suite:
        whole = seen.match["counts"] == "Failures: 0, Errors: 0, Skipped: 0" and seen.match["run"] != "0"
        stream.ledger.end_suite("surefire", suite, whole=whole)


def _surefire_test(stream: Stream, seen: Seen) -> None:
    name = seen.match["test"]
    if old := re.fullmatch(r"(.+)\(((?:\w+\.)+[\w$]+)\)", name):
        name = f"{old[2]}.{old[1]}"
    if re.match(r"(?:\w+\.)+[\w$]", name):
        mark = seen.match["mark"] or ""
        outcome = Outcome.SKIPPED if "SKIP" in mark else Outcome.FAILED if mark else Outcome.PASSED
        stream.ledger.note(name, outcome, seen.seconds, final=False)


def _surefire_flake(stream: Stream, seen: Seen) -> None:
    """Tests that share a name are listed as runs too, but as an error and not a warning."""
    attempt = int(seen.match["attempt"])
    heading, *runs = (seen.stretch.log.line(seen.line - up)[:LONGEST_TEXT] for up in range(attempt, 0, -1))
    flake = re.search(r"\[WARNING\] ((?:\w+\.)+[\w$]+(?:\[.*\])?)(?:\(.*\))?$", heading)
    if flake and not any(run.endswith(": PASS") for run in runs):
        stream.ledger.note(flake[1], Outcome.PASSED, attempt=attempt)


def _ctest(stream: Stream, seen: Seen) -> None:
    """With `--repeat until-pass`, a test's number comes up again within one run."""
    name, number, retries = seen.match["test"], seen.match["number"], stream.retries["ctest"]
    outcome = Outcome.SKIPPED if "(Disabled)" in seen.match["outcome"] else seen.outcome
    stream.ledger.note(name, outcome, seen.seconds, retries[number] + 1, final=False)
    retries[number] += outcome.is_failure


def _bazel(stream: Stream, seen: Seen) -> None:
    attempt = 1 + int(seen.match["failures"] or 0)
    stream.ledger.note(seen.match["test"], seen.outcome, seen.seconds, attempt)


RULES = (
    Rule(
        rf"^ *--- (?P<outcome>PASS|FAIL|SKIP): (?P<test>\S+) \({TIME}(?:s| seconds)\)",
        lambda stream, seen: stream.unplaced.append(seen),
    ),
    Rule(
        r"^(?P<outcome>ok|FAIL)\s+(?P<package>\S+)\s+(?P<rest>(?:\d+\.\d+s|\(cached\)|\[\w+ failed\]).*)",
        _go_package,
    ),
    Rule(r"^test (?P<test>.+?)(?: - should panic)? \.\.\. (?P<outcome>ok|FAILED|ignored)(?:$|, )", named),
    Rule(
        r"^ *(?:TRY (?P<attempt>[1-9]\d?) )?"
        r"(?P<outcome>PASS|LEAK|SKIP|FLAKY|FAIL|SIG[A-Z]+|ABORT|TIMEOUT|TMT|LEAK-FAIL)"
        rf"(?: (?P<flaky>[1-9]\d?)/\d+)? \[ *(?:{TIME}s)?\] (?:\([^)]*\) )?(?P<binary>\S+) +(?P<test>\S+)$",
        _nextest,
    ),
    Rule(r"^(?P<test>[^\s>:].* > .+) (?P<outcome>PASSED|FAILED|SKIPPED)(?: \([\d.]+m?s\))?$", _gradle),
    Rule(
        rf"^{_MAVEN_LEVEL}Running (?P<pending>(?:\w+\.)*[A-Z][\w$]*)$",
        pending_in("surefire"),
    ),
    Rule(
        rf"^{_MAVEN_LEVEL}Tests run: (?P<run>\d+), (?P<counts>Failures: .*), Time elapsed: [\d.,]+ s(?:ec)?"
        r"(?: <<< \w+!)?(?: --? in (?P<suite>.+))? ?$",
        _surefire_class,
    ),
    Rule(
        rf"^{_MAVEN_LEVEL}(?P<test>[^\s\[].*?)(?: --| ) Time elapsed: {TIME} s(?:ec)?(?P<mark> +<<< \w+!)?$",
        _surefire_test,
    ),
    Rule(r"^\[INFO\] +Run (?P<attempt>[2-9]): PASS$", _surefire_flake),
    Rule(
        rf"^  (?P<outcome>Passed|Failed|Skipped) (?P<test>\S.*?) "
        rf"\[(?:< )?(?:{TIME_AND_UNIT}|[\d mh]+[sm])\]$",
        named,
    ),
    Rule(r"^  (?P<outcome>Skipped) (?P<test>(?:\w+\.){2,}\w+(?:\(.*\))?)$", named),
    Rule(
        rf"^(?P<outcome>passed|failed|skipped) (?P<test>(?:\w+\.)+\w.*) \((?:{TIME_AND_UNIT}|[\dms ]+s)\)$",
        named,
    ),
    Rule(
        rf"^\[ +(?P<outcome>OK|FAILED|SKIPPED) +\] (?P<test>[\w/]+\.[\w/]+)"
        rf"(?:, where .*)? \({TIME_AND_UNIT}\)$",
        named,
    ),
    Rule(
        r"^ *(?:\d+/\d+ +)?Test +#(?P<number>\d+): (?P<test>.+?) \.+(?:   |\*\*\*)?"
        rf"(?P<outcome>[A-Z](?:[\w():]| [\w(])*) +{TIME} sec$",
        _ctest,
    ),
    Rule(r"^\d+% tests passed", lambda stream, _: stream.retries["ctest"].clear()),
    Rule(
        r"^(?P<test>@*\w*//\S+) +(?P<outcome>PASSED|FAILED|TIMEOUT|SKIPPED|FLAKY)"
        rf"(?:, failed in (?P<failures>\d\d?) out of \d+| in \d+ out of \d+)?(?: in {TIME}s)?$",
        _bazel,
    ),
)
