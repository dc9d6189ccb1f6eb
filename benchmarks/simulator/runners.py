"""What each test runner prints, and the JUnit report it would write instead."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from random import Random
from xml.sax.saxutils import escape, quoteattr

from benchmarks.simulator.model import Symptom, Test
from benchmarks.simulator.stacks import Stack

_ERRORS = {
    "pytest": {
        "mismatch": "AssertionError: assert '{1}' == '{0}'",
        "raised": "RuntimeError: {0}",
        "timeout": "Failed: Timeout >30.0s",
    },
    "jest": {
        "mismatch": 'expect(received).toBe(expected) // Object.is equality\n\nExpected: "{0}"\n'
        'Received: "{1}"',
        "raised": "Error: {0}",
        "timeout": 'thrown: "Exceeded timeout of 5000 ms for a test.\nAdd a timeout value to this test to '
        'increase the timeout, if this is a long-running test."',
    },
    "go": {
        "mismatch": 'status = "{1}", want "{0}"',
        "raised": "unexpected error: {0}",
        "timeout": "timed out after 30s: context deadline exceeded",
    },
    "cargo": {
        "mismatch": 'assertion `left == right` failed\n  left: "{1}"\n right: "{0}"',
        "raised": 'called `Result::unwrap()` on an `Err` value: Shop("{0}")',
        "timeout": "timeout: the function call took 30001 ms. Max time 30000 ms",
    },
    "maven": {
        "mismatch": "org.opentest4j.AssertionFailedError: expected: <{0}> but was: <{1}>",
        "raised": "java.lang.IllegalStateException: {0}",
        "timeout": "java.util.concurrent.TimeoutException: test timed out after 30 seconds",
    },
}
_FRAMES = {
    "pytest": ("{file}:{line}: in {function}", ".venv/lib/python3/site-packages/{}/core.py"),
    "jest": ("      at {function} ({file}:{line}:11)", "node_modules/{}/lib/core.js"),
    "go": ("        {file}:{line}", "/home/runner/go/pkg/mod/example.com/{}/core.go"),
    "cargo": ("             at {file}:{line}:9", "/home/runner/.cargo/registry/src/mirror/{}/src/core.rs"),
    "maven": ("\tat {function}({file}:{line})", "Core.java"),
}


@dataclass(frozen=True)
class Suite:
    """One run of the tests."""

    runner: str
    stack: Stack
    tests: tuple[Test, ...]
    failed: dict[Test, Symptom]
    shift: int
    """Edits move line numbers from one commit to the next."""
    rng: Random

    @property
    def language(self) -> str:
        return self.runner.removesuffix("-dots")

    @property
    def passed(self) -> int:
        return len(self.tests) - len(self.failed)

    def modules(self) -> list[tuple[str, list[Test]]]:
        return [(module, list(tests)) for module, tests in groupby(self.tests, lambda test: test.module)]

    def seconds(self) -> str:
        return f"{self.rng.uniform(0.01, 3):.2f}"

    def line(self, test: Test) -> int:
        return 12 + 9 * (self.tests.index(test) % 4) + self.shift

    def names(self, test: Test) -> tuple[str, str]:
        """The class and the name, as a JUnit report has them."""
        module, case = test
        return {
            "pytest": (f"tests.test_{module}", f"test_{case}"),
            "jest": (module, f"can {case}"),
            "go": (f"example.com/shop/{module}", f"Test{module.title()}{case.title()}"),
            "cargo": ("shop", f"{module}::tests::{case}"),
            "maven": (f"shop.{module.title()}Test", case),
        }[self.language]

    def error(self, test: Test) -> list[str]:
        symptom, rng = self.failed[test], self.rng
        varying = {
            "port": rng.randint(32768, 60999),
            "tmp": f"/tmp/tmp{rng.getrandbits(32):08x}",
            "id": "-".join(f"{rng.getrandbits(4 * digits):0{digits}x}" for digits in (8, 4, 4, 4, 12)),
        }
        words = (word.format(**varying) for word in symptom.words)
        return _ERRORS[self.language][symptom.form].format(*words).split("\n")

    def frames(self, test: Test) -> list[str]:
        """The stack trace, from the test inwards."""
        symptom, (pattern, library) = self.failed[test], _FRAMES[self.language]
        owner, name = self.names(test)
        places = [(self.stack.file_of(test), name if self.language == "pytest" else test.case, owner)]
        if symptom.form == "raised":
            places.append((self.stack.source_of(test.module), test.case, owner.removesuffix("Test")))
        if symptom.package:
            places.append(
                (library.format(symptom.package), "configure", f"org.example.{symptom.package}.Core")
            )
        if self.language == "maven":
            places = [(file.rpartition("/")[2], f"{cls}.{function}", cls) for file, function, cls in places]
        return [
            pattern.format(file=file, function=function, line=self.line(test) + 17 * depth)
            for depth, (file, function, _) in enumerate(places)
        ]


def _pytest(suite: Suite) -> Iterator[str]:
    def node(test: Test) -> str:
        return f"{suite.stack.file_of(test)}::test_{test.case}"

    def progress(test: Test) -> str:
        return f"[{100 * (suite.tests.index(test) + 1) // len(suite.tests):3}%]"

    yield " test session starts ".center(80, "=")
    yield from ("rootdir: /home/runner/work/shop/shop", f"collected {len(suite.tests)} items", "")
    for _, tests in suite.modules():
        if suite.runner == "pytest":
            for test in tests:
                yield f"{node(test)} {'FAILED' if test in suite.failed else 'PASSED'}".ljust(73) + progress(
                    test
                )
        else:
            marks = "".join("F" if test in suite.failed else "." for test in tests)
            yield f"{suite.stack.file_of(tests[0])} {marks}".ljust(73) + progress(tests[-1])
    errors = {test: suite.error(test)[0] for test in suite.failed}
    if errors:
        yield from ("", " FAILURES ".center(80, "="))
        for test, error in errors.items():
            yield f" test_{test.case} ".center(80, "_")
            for frame in suite.frames(test):
                yield from (frame, f"    result = {test.case}(order)")
            yield f"E   {error}"
        yield " short test summary info ".center(80, "=")
        yield from (f"FAILED {node(test)} - {error}" for test, error in errors.items())
    failed = f"{len(errors)} failed, " if errors else ""
    yield f" {failed}{suite.passed} passed in {suite.seconds()}s ".center(80, "=")


def _jest(suite: Suite) -> Iterator[str]:
    for module, tests in suite.modules():
        failed = [test for test in tests if test in suite.failed]
        yield from (f"{'FAIL' if failed else 'PASS'} {suite.stack.file_of(tests[0])}", f"  {module}")
        for test in tests:
            yield f"    {'✕' if test in failed else '✓'} can {test.case} ({suite.rng.randint(1, 90)} ms)"
        for test in failed:
            yield from ("", f"  ● {module} › can {test.case}", "")
            yield from (f"    {line}".rstrip() for line in suite.error(test))
            yield from ("", *reversed(suite.frames(test)))
        yield ""
    red, files = len({test.module for test in suite.failed}), len(suite.modules())
    yield f"Test Suites: {f'{red} failed, ' if red else ''}{files - red} passed, {files} total"
    failures = f"{len(suite.failed)} failed, " if red else ""
    yield f"Tests:       {failures}{suite.passed} passed, {len(suite.tests)} total"
    yield from ("Snapshots:   0 total", f"Time:        {suite.seconds()} s", "Ran all test suites.")


def _go(suite: Suite) -> Iterator[str]:
    for module, tests in suite.modules():
        for test in tests:
            name = suite.names(test)[1]
            yield f"=== RUN   {name}"
            if test in suite.failed:
                yield f"    {module}_test.go:{suite.line(test)}: {suite.error(test)[0]}"
                yield from reversed(suite.frames(test)[1:])
            yield f"--- {'FAIL' if test in suite.failed else 'PASS'}: {name} ({suite.seconds()}s)"
        is_red = any(test in suite.failed for test in tests)
        yield "FAIL" if is_red else "PASS"
        yield f"{'FAIL' if is_red else 'ok  '}\texample.com/shop/{module}\t{suite.seconds()}s"
    if suite.failed:
        yield "FAIL"


def _cargo(suite: Suite) -> Iterator[str]:
    names = {test: suite.names(test)[1] for test in suite.tests}
    yield f"     Running unittests src/lib.rs (target/debug/deps/shop-{suite.rng.getrandbits(64):016x})"
    yield from ("", f"running {len(names)} tests")
    for test in suite.rng.sample(suite.tests, len(names)):
        yield f"test {names[test]} ... {'FAILED' if test in suite.failed else 'ok'}"
    if suite.failed:
        yield from ("", "failures:", "")
        for test in suite.failed:
            yield f"---- {names[test]} stdout ----"
            yield f"thread '{names[test]}' panicked at {suite.stack.file_of(test)}:{suite.line(test)}:9:"
            yield from (*suite.error(test), "stack backtrace:")
            for depth, frame in enumerate(reversed(suite.frames(test))):
                yield from (f"   {depth}: shop::{test.module}::{test.case}", frame)
            yield ""
        yield from ("", "failures:", *(f"    {names[test]}" for test in suite.failed))
    counts = f"{suite.passed} passed; {len(suite.failed)} failed; 0 ignored; 0 measured; 0 filtered out"
    yield ""
    yield f"test result: {'FAILED' if suite.failed else 'ok'}. {counts}; finished in {suite.seconds()}s"
    if suite.failed:
        yield from ("", "error: test failed, to rerun pass `--lib`")


def _maven(suite: Suite) -> Iterator[str]:
    def counts(tests: list[Test]) -> str:
        forms = [suite.failed[test].form for test in tests if test in suite.failed]
        wrong = forms.count("mismatch")
        totals = f"Tests run: {len(tests)}, Failures: {wrong}, Errors: {len(forms) - wrong}, Skipped: 0"
        return f"[{'ERROR' if forms else 'INFO'}] {totals}"

    yield from ("[INFO] --- surefire:3.2.5:test (default-test) @ shop ---", "[INFO]  T E S T S")
    for _, tests in suite.modules():
        owner, failed = suite.names(tests[0])[0], [test for test in tests if test in suite.failed]
        yield f"[INFO] Running {owner}"
        flag = " <<< FAILURE!" if failed else ""
        yield f"{counts(tests)}, Time elapsed: {suite.seconds()} s{flag} -- in {owner}"
        for test in failed:
            mark = "FAILURE" if suite.failed[test].form == "mismatch" else "ERROR"
            yield f"[ERROR] {owner}.{test.case} -- Time elapsed: {suite.seconds()} s <<< {mark}!"
            yield from (*suite.error(test), *reversed(suite.frames(test)), "")
    yield from ("[INFO] Results:", counts(list(suite.tests)))
    yield f"[INFO] BUILD {'FAILURE' if suite.failed else 'SUCCESS'}"
    if suite.failed:
        yield (
            "[ERROR] Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3.2.5:test "
            "(default-test) on project shop: There are test failures."
        )


def console(suite: Suite) -> list[str]:
    printers = {"pytest": _pytest, "jest": _jest, "go": _go, "cargo": _cargo, "maven": _maven}
    return list(printers[suite.language](suite))


def junit(suite: Suite) -> str:
    lines = ['<?xml version="1.0" encoding="utf-8"?>', f'<testsuite name="shop" tests="{len(suite.tests)}">']
    for test in suite.tests:
        owner, name = suite.names(test)
        failure = ""
        if test in suite.failed:
            error = "\n".join(suite.error(test))
            detail = escape("\n".join((error, *suite.frames(test))))
            failure = f"<failure message={quoteattr(error)}>{detail}</failure>"
        lines.append(
            f'<testcase classname="{owner}" name="{name}" time="{suite.seconds()}">{failure}</testcase>'
        )
    return "\n".join((*lines, "</testsuite>\n"))
