import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from regreen.quarantine.entries import FILE, Entry
from regreen.quarantine.gate import decide
from regreen.quarantine.runs import read_runs
from tests.support import github_log

RECORDED = Path(__file__).parents[1] / "tools/recorded"
READ_WHOLE = """bun-test cargo-nextest ctest go-test go-test-verbose gradle-test-full gtest jest maven-test
minitest mocha node-test-spec phpunit playwright pytest-xdist rspec turbo-jest unittest-subtest vitest"""
NEVER_EXCUSED = """go-test-panic go-test-timeout go-test-build-failed jest-suite-failed vitest-suite-failed
cargo-test pytest-collection-error gradle-test mypy"""
FORMS = ["log", "report"]


@pytest.fixture
def gate(regreen):
    def run(*targets):
        result = regreen("gate", "--json", *targets)
        (record,) = result.records
        assert result.exit_code == (0 if record["ok"] else 1)
        record["refused"] = [each["status"] for each in record["failures"] if each["status"] != "quarantined"]
        record["why"] = " ".join(each["text"] for each in record["problems"])
        return record

    return run


@pytest.fixture
def known(regreen, real_run):
    regreen("quarantine", "add", real_run("known")["log"], "--owner", "@shop")
    return real_run("known")


def saved(text, name="job.log"):
    Path(name).write_text(text, "utf-8")
    return name


@pytest.mark.parametrize("form", FORMS)
def test_an_entry_from_either_form_matches_both_in_another_run(regreen, gate, real_run, form):
    assert gate(real_run("known")[form])["refused"] == ["new"] * 3
    regreen("quarantine", "add", real_run("known")[form], "--owner", "@shop")
    answer = gate(*real_run("known", "-q", "--tb=short").values())
    assert answer["ok"], answer
    assert len(answer["failures"]) == 3


@pytest.mark.parametrize("form", FORMS)
def test_a_known_failure_does_not_excuse_an_error_in_its_teardown(gate, known, real_run, form):
    assert not gate(real_run("teardown")[form])["ok"]


@pytest.mark.parametrize("form", FORMS)
def test_a_green_run_passes_without_a_file(gate, real_run, form):
    assert gate(real_run("green")[form])["ok"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("way", "status"), [("new", "new"), ("other", "different"), ("later", "different")])
def test_a_real_failure_beside_known_ones_is_refused(gate, known, real_run, form, way, status):
    assert gate(real_run(way)[form])["refused"] == [status]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", ["killed", "interrupted"])
def test_a_run_that_did_not_finish_is_refused(gate, known, real_run, way, form):
    assert gate(real_run(way)[form])["problems"]


def test_a_run_that_stops_at_a_known_failure_is_refused(gate, known, real_run):
    assert "stopped early" in gate(real_run("known", "-x")["log"])["why"]


def test_a_log_cut_at_any_line_is_refused(gate, known):
    lines = known["log"].read_text().splitlines(keepends=True)
    assert not any(gate(saved("".join(lines[:end])))["ok"] for end in range(0, len(lines), 3))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("shop/cart.py:3:1: F401 'os' imported but unused\n", ""),
        ('Traceback (most recent call last):\n  File "seed.py", line 1, in <module>\nOSError: no seed\n', ""),
        ("", "shop/cart.py:3: error: Missing return statement  [return]\n"),
        ("", "FAIL Required test coverage of 90% not reached. Total coverage: 80.00%\n"),
        ("", "Segmentation fault (core dumped)\n"),
        ("", "Killed\n"),
        ("", "fatal: unable to write the results\n"),
        ("", "===== test session starts =====\ncollected 2 items\n"),
    ],
)
def test_another_error_in_the_log_is_refused(gate, known, before, after):
    assert gate(saved(before + known["log"].read_text() + after))["problems"]


def test_in_a_job_log_only_the_step_of_known_failures_may_fail(gate, known):
    tests = ("pytest", known["log"].read_text(), 1)
    assert gate(saved(github_log(("pip install .", "ERROR: retrying", 0), tests)))["ok"]
    assert not gate(saved(github_log(tests, ("./deploy", "no", 1))))["ok"]
    assert not gate(saved(github_log((*tests[:2], 137))))["ok"]


def test_more_failures_counted_than_named_is_refused(gate, known):
    log = known["log"].read_text().replace("3 failed", "4 failed")
    report = known["report"].read_text().replace('failures="3"', 'failures="4"')
    assert "counts 4" in gate(saved(log))["why"]
    assert "counts 4" in gate(saved(report, "junit.xml"))["why"]


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "Building…\n",
        "= no tests ran in 0.01s =\n",
        '<testsuite tests="0"/>',
        "<testsuite><testcase",
    ],
)
def test_a_missing_empty_or_testless_file_is_refused_beside_a_good_one(gate, known, content):
    if content is not None:
        saved(content, "other")
    assert [each["source"] for each in gate(known["report"], "other")["problems"]] == ["other"]


def test_a_pattern_must_match_something(gate, known):
    assert "no file matches" in gate("**/*.xml")["why"]
    saved(known["report"].read_text(), "junit.xml")
    saved('<testsuite name="Outer" tests="0"/>', "TEST-Outer.xml")
    assert gate("**/*.xml")["ok"]


def test_an_entry_holds_through_its_last_day(known):
    runs = read_runs(str(known["log"]))
    entries = [Entry(each.test, each.error, "@shop", date(2026, 3, 4)) for each in runs[0].failures]
    assert decide(runs, entries, date(2026, 3, 4)).ok
    assert {each.status for each in decide(runs, entries, date(2026, 3, 5)).rulings} == {"expired"}


def test_an_expired_entry_excuses_nothing_and_is_named_on_a_green_run(regreen, known, real_run):
    saved(re.sub(r"expires: .*", "expires: 2020-01-02", Path(FILE).read_text()), FILE)
    red, green = regreen("gate", known["log"]), regreen("gate", real_run("green")["log"])
    assert (red.exit_code, green.exit_code) == (1, 0)
    assert "ended on 2020-01-02, owner @shop" in red.stdout
    assert "expired on 2020-01-02" in green.stderr


def excused(path):
    """The decision once someone has written an entry for every failure, whatever it is."""
    runs = read_runs(str(path))
    return decide(runs, [Entry(e.test, e.error, "@shop", date.max) for e in runs[0].failures], date.min)


@pytest.mark.parametrize("name", READ_WHOLE.split())
def test_other_runners_failures_pass_only_when_all_are_known(name):
    runs = read_runs(str(RECORDED / f"{name}.log"))
    assert excused(RECORDED / f"{name}.log").ok
    assert not decide(
        runs, [Entry(e.test, e.error, "@shop", date.max) for e in runs[0].failures[1:]], date.min
    ).ok


@pytest.mark.parametrize("name", NEVER_EXCUSED.split())
def test_no_entry_excuses_a_crash_a_stop_or_a_bare_exception(name):
    assert not excused(RECORDED / f"{name}.log").ok


JEST = """<testsuite><testcase classname="cart" name="applies a discount"><failure>\
Error: expect(received).toBe(expected) // Object.is equality\n\nExpected: 100\nReceived: {}
    at Object.toBe (/shop/cart.test.js:9:5)</failure></testcase></testsuite>"""
GO = """<testsuite><testcase classname="example.com/shop/cart" name="TestPlumPrice">\
<failure message="Failed">=== RUN   TestPlumPrice\n    cart_test.go:25: no price for plum\n{}\
--- FAIL: TestPlumPrice (0.00s)</failure></testcase></testsuite>"""


@pytest.mark.parametrize(
    ("log", "report", "same", "other"),
    [("jest", JEST, "140", "14"), ("go-test", GO, "", "    cart_test.go:31: no stock\n")],
)
def test_the_lines_below_the_error_tell_failures_apart(regreen, gate, log, report, same, other):
    regreen("quarantine", "add", RECORDED / f"{log}.log", "--owner", "@shop")
    assert gate(saved(report.format(same), "junit.xml"))["ok"]
    assert gate(saved(report.format(other), "junit.xml"))["refused"] == ["different"]


@pytest.mark.parametrize("order", [1, -1])
def test_each_failure_in_one_case_must_be_known(regreen, gate, order):
    def report(*messages):
        failures = "".join(f'<failure message="{each}">{each}</failure>' for each in messages[::order])
        return saved(f'<testsuite><testcase name="prices">{failures}</testcase></testsuite>', "junit.xml")

    regreen("quarantine", "add", report("no plums"), "--owner", "@shop")
    assert gate(report("no plums", "no apples"))["refused"] == ["different"]


def test_the_gate_loads_no_store_and_reads_standard_input(known):
    command = [sys.executable, "-X", "importtime", "-m", "regreen", "gate", "-"]
    done = subprocess.run(command, input=known["log"].read_text(), capture_output=True, text=True)
    assert done.returncode == 0
    assert "Passed: only 3 known failures." in done.stdout
    assert not re.search(r"chdb|sqlalchemy|dbos|httpx", done.stderr)
