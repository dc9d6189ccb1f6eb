"""Which test results and finished suites a log shows."""

from pathlib import Path

import pytest

from regreen.logs.diagnose import diagnose
from regreen.logs.results import finished_suites, results_in, suite_of
from tests.support import github_log, open_log

GREEN = Path(__file__).with_name("results")
RED = Path(__file__).parent.parent / "tools" / "recorded"
PREFIXES = ["", "#9 1.234 ", "tests-1  | ", "@shop/web:test: "]
DOTS = """collected 4 items
tests/test_a.py ..
.                 [ 75%]
tests/test_b.py s [100%]
== 3 passed, 1 skipped in 0.1s =="""
SUREFIRE = "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s -- in shop.CartTest"
GO = "ok  \texample.com/shop\t0.004s"


def results(text, *, failed=False):
    with open_log(text + "\n") as log:
        return results_in(log, diagnose(log).failures if failed else ())


def attempts(text, **options):
    return [(result.name, result.outcome, result.attempt) for result in results(text, **options)]


def suites(script, output):
    with open_log(github_log((script, output, 0))) as log:
        return finished_suites(log)


def recording(folder, name, prefix=""):
    lines = (folder / f"{name}.log").read_bytes().decode().split("\n")
    return "\n".join(prefix + line for line in lines)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    ("name", "passes", "mends"),
    [
        ("pytest-xdist", 3, {"FAILED t": "PASSED t"}),
        ("unittest-verbose", 2, {"... FAIL": "... ok", "... ERROR": "... ok"}),
        ("unittest-py38", 2, {"... FAIL": "... ok", "... ERROR": "... ok"}),
        ("jest-verbose", 3, {"✕": "✓", "3 passed": "5 passed"}),
        ("mocha", 3, {"1) app": "✔ app", "2) kno": "✔ kno", "3 passing": "5 passing"}),
        ("playwright", 3, {"✘": "✓", "2 failed": "2 passed"}),
        ("bun-test", 3, {"(fail)": "(pass)"}),
        ("node-test-spec", 3, {"✖": "✔"}),
        ("node-test-tap", 3, {"not ok": "ok"}),
        ("prove-verbose", 2, {"not ok": "ok"}),
        ("go-test-verbose", 3, {"--- FAIL": "--- PASS", "FAIL\t": "ok  \t"}),
        ("cargo-test", 2, {"... FAILED": "... ok"}),
        ("cargo-nextest", 2, {"FAIL [": "PASS ["}),
        ("gradle-test", 0, {"FAILED": "PASSED"}),
        ("maven-test", 0, {"  <<< FAILURE!": "", "  <<< ERROR!": ""}),
        ("rspec-documentation", 2, {" (FAILED - 1)": "", " (FAILED - 2)": ""}),
        ("gtest", 2, {"  FAILED  ": "       OK "}),
        ("ctest", 2, {"  FAILED  ": "       OK ", "***Failed": "   Passed"}),
    ],
)
def test_a_test_keeps_its_id_from_failing_to_passing(name, passes, mends, prefix):
    text = recording(RED, name, prefix)
    red = results(text, failed=True)
    for old, new in mends.items():
        text = text.replace(old, new)

    passed = {result.id for result in results(text) if result.outcome == "passed"}

    failed = {result.id for result in red if result.outcome == "failed"}
    assert len(failed) == 2
    assert failed <= passed
    assert sum(result.outcome == "passed" for result in red) == passes


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("path", sorted(GREEN.glob("*.log")), ids=lambda path: path.stem)
def test_a_green_run_shows_its_retries_and_passes_nothing_that_it_skipped(path, prefix):
    expected = {
        "adds": [("passed", 1)],
        "waits": [("passed", 1)],
        "syncs": [("failed", 1), ("passed", 2)],
        "refunds": [("skipped", 1)],
        "rounds": [("skipped", 1)],
    }
    found = {}
    for result in results(recording(GREEN, path.stem, prefix)):
        title = result.id.replace("_", ".").rpartition(".")[2]
        found.setdefault(title, []).append((result.outcome, result.attempt))

    assert found == {title: expected[title] for title in found}
    assert ("syncs" if "-re" in path.stem else "refunds") in found


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("//cart:test", "//cart:test    FLAKY, failed in 1 out of 2 in 0.3s"),
        ("cart", "    Test #2: cart ....***Failed    0.01 sec\n2/2 Test #2: cart ....   Passed    0.01 sec"),
        (
            "shop.CartTest.adds",
            "[WARNING] shop.CartTest.adds\n[ERROR]   Run 1: CartTest.adds:9\n[INFO]   Run 2: PASS",
        ),
        ("a.py::b", "FAILED a.py::b\nrun-last-failure: rerun previous 1 failure\n== 1 passed in 0.1s =="),
    ],
)
def test_a_retry_that_the_runner_declares_gives_both_attempts(name, output):
    assert attempts(output) == [(name, "failed", 1), (name, "passed", 2)]


def test_a_test_that_fails_every_retry_has_each_attempt_and_its_message():
    found = results("a.py::b RERUN\na.py::b RERUN\na.py::b FAILED\nFAILED a.py::b - KeyError: 1", failed=True)

    assert [(each.outcome, each.attempt) for each in found] == [("failed", 1), ("failed", 2), ("failed", 3)]
    assert "KeyError" in found[-1].message


@pytest.mark.parametrize("failed", [True, False])
@pytest.mark.parametrize(
    "output",
    [
        "test adds ... FAILED\ntest adds ... ok",
        "a.py::b FAILED\n== 1 failed in 0.1s ==\ncollected 1 item\na.py::b PASSED",
        "not ok 1 - adds\nok 2 - adds",
        "Cart > adds FAILED\nCart > adds PASSED",
        "1/2 Test #1: cart ....***Failed    0.01 sec\n2/2 Test #2: cart ....   Passed    0.01 sec",
    ],
)
def test_a_namesake_of_a_failed_test_is_not_a_pass_on_retry(output, failed):
    assert all(result.outcome == "failed" for result in results(output, failed=failed))


@pytest.mark.parametrize(
    "output",
    [
        "--- PASS: TestAdds (0.00s)\nok  \texample.com/shop\t(cached)",
        "//cart:test    (cached) PASSED in 0.3s",
        f"{'=' * 20} Test output for //cart:test:\n[       OK ] Cart.Adds (0 ms)\n{'=' * 80}",
        "web:test: cache hit, replaying logs 1a\nweb:test: (pass) adds",
        "> nx run web:test  [local cache]\n(pass) adds",
        "> nx run web:test  [remote cache]\nweb: (pass) adds",
        "  ✓ Compiled successfully",
        github_log(("cat <<END\nok 1 - adds\nEND", "", 0)),
    ],
)
def test_what_did_not_run_is_not_a_pass(output):
    assert results(output) == []


def test_a_replayed_task_does_not_silence_the_others():
    assert attempts("web:test: cache hit, replaying logs 1a\napi:test: (pass) adds") == [
        ("adds", "passed", 1)
    ]


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("  Passed Shop.Cart.Adds [250 ms]", 0.25),
        ("//cart:test   PASSED in 1.5s", 1.5),
        ("ok 1 - a # time=500ms", 0.5),
    ],
)
def test_durations_are_in_seconds(line, seconds):
    assert [result.seconds for result in results(line)] == [seconds]


@pytest.mark.parametrize(
    ("script", "output", "test"),
    [
        ("pytest", DOTS, "tests/test_a.py::TestCart::test_adds[a.b]"),
        ("go test ./...", GO, "example.com/shop.TestAdds/v1.Test"),
        ("mvn test", SUREFIRE, "shop.CartTest.adds(int)[1]"),
        (
            "vitest",
            " ✓ src/a.test.ts (2 tests) 3ms\n ✓ src/b.test.ts (2 tests | 1 skipped) 3ms",
            "src/a.test.ts > adds",
        ),
    ],
)
def test_a_finished_suite_is_spelled_as_its_tests_spell_it(script, output, test):
    assert suites(script, output) == [suite_of(test)]


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("pytest -x", DOTS.replace("collected 4", "collected 9")),
        ("pytest -k adds", DOTS.replace("skipped", "skipped, 2 deselected")),
        ("pytest tests/test_a.py::test_adds", DOTS),
        ("pytest \\\n  tests/test_a.py::test_adds", DOTS),
        ("pytest $SELECTED", DOTS),
        ("pytest", DOTS.rpartition("\n")[0]),
        ("go test -run Adds ./...", GO),
        ("go test -short ./...", GO),
        ("./check", GO),
        ("go test ./...", GO.replace("0.004s", "(cached)")),
        ("go test ./...", f"{GO} [no tests to run]"),
        ("go test ./...", f"{GO}\nFAIL\texample.com/shop\t0.1s"),
        ("go test -v ./...", f"--- PASS: TestAdds (0.00s)\n{GO}"),
        ("mvn test -Dtest=CartTest#adds", SUREFIRE),
        ("mvn test", SUREFIRE.replace("Skipped: 0", "Skipped: 1")),
        ("turbo test", "web:test: cache hit, replaying logs 1a\nweb:test:  ✓ a.test.ts (2 tests) 3ms"),
    ],
)
def test_a_suite_that_may_have_left_a_test_out_is_not_finished(script, output):
    assert suites(script, output) == []


@pytest.mark.parametrize("name", ["cart › adds", "cart::tests::adds", "adds", "//cart:test"])
def test_a_name_that_does_not_tell_its_suite_has_none(name):
    assert suite_of(name) == ""
