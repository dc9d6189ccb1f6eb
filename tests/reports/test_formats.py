import json

import pytest

from tests.reports.samples import DART, DOTNET, JUNIT, MOCHA, attempts, dart_events, read


def test_junit_gives_outcome_time_message_and_the_projects_own_frame():
    failed, passed, skipped = read(JUNIT)
    assert (failed.name, failed.outcome, failed.seconds) == ("shop.CartTest.total", "failed", 1.5)
    assert failed.message == "java.lang.AssertionError: expected 5 € but was 4 €"
    assert failed.file.endswith("CartTest.java")
    assert failed.line == 21
    assert (passed.name, passed.outcome) == ("shop.CartTest.empty", "passed")
    assert (skipped.outcome, skipped.message) == ("skipped", "not built yet")


@pytest.mark.parametrize("report", DOTNET.values(), ids=DOTNET)
def test_every_dotnet_format_gives_the_same_results(report):
    assert attempts(report) == [
        ("Shop.CartTests.Total", "failed", 1),
        ("Shop.CartTests.Empty", "passed", 1),
        ("Shop.CartTests.Refund", "skipped", 1),
    ]
    failed = read(report)[0]
    assert (failed.message, failed.seconds, failed.line) == ("Totals differ", 1.5, 21)
    assert failed.file.endswith("Shop/CartTests.cs")


def test_trx_data_rows_replace_their_parent():
    report = """<TestRun><Results><UnitTestResult testName="Sum" outcome="Failed"><InnerResults>
        <UnitTestResult testName="Sum (1)" outcome="Failed"/>
        <UnitTestResult testName="Sum (2)" outcome="Passed"/>
    </InnerResults></UnitTestResult></Results></TestRun>"""
    assert attempts(report) == [("Sum (1)", "failed", 1), ("Sum (2)", "passed", 1)]


@pytest.mark.parametrize(
    "report",
    [
        """<TestRun><Results><UnitTestResult testName="A" outcome="Passed"/></Results>
        <ResultSummary outcome="Failed"><RunInfos><RunInfo outcome="Error"><Text>it broke</Text></RunInfo>
        </RunInfos></ResultSummary></TestRun>""",
        """<test-run><test-suite fullname="Shop" site="TearDown">
        <failure><message>it broke</message></failure>
        <test-case fullname="Shop.A" result="Passed"/></test-suite></test-run>""",
        """<assemblies><assembly><errors><error type="fixture-cleanup"><failure><message>it broke</message>
        </failure></error></errors>
        <collection><test name="A" result="Pass"/></collection></assembly></assemblies>""",
        '<testsuite name="Shop"><testcase name="A"/><error message="it broke"/></testsuite>',
    ],
    ids=["trx", "nunit", "xunit", "junit"],
)
def test_an_error_outside_any_test_is_a_result(report):
    assert [(result.outcome, result.message) for result in read(report)] == [
        ("passed", ""),
        ("error", "it broke"),
    ]


def test_mocha_gives_one_result_for_each_retry():
    assert attempts(MOCHA) == [
        ("cart adds", "failed", 1),
        ("cart syncs", "failed", 1),
        ("cart syncs", "passed", 2),
        ("cart refunds", "skipped", 1),
    ]


def test_mocha_reads_the_same_after_another_tool_rewrote_its_json():
    reversed_keys = dict(reversed(json.loads(MOCHA, parse_int=float).items()))
    assert read(json.dumps(reversed_keys)) == read(MOCHA)


def test_a_widget_test_is_explained_by_the_exception_that_flutter_printed():
    printed = "The following StateError was thrown running a test:\nBad state: no cart\n\nWhen it was thrown"
    (result,) = read(dart_events({"type": "print", "testID": 2, "message": printed}, ERROR))
    assert result.message == "Bad state: no cart"


def test_dart_gives_the_failure_and_hides_the_loading_step():
    (result,) = read(DART)
    assert (result.name, result.file, result.line, result.seconds) == (
        "cart adds",
        "test/cart_test.dart",
        7,
        1.5,
    )
    assert (result.outcome, result.message) == ("failed", "Expected: <2> Actual: <1>")


ERROR = {"type": "error", "testID": 2, "error": "Bad state"}
SUCCESS = {"type": "testDone", "testID": 2, "result": "success"}
RETRY = {"type": "print", "testID": 2, "message": "Retry: cart adds"}


@pytest.mark.parametrize(
    ("events", "outcomes"),
    [([ERROR, RETRY, SUCCESS], ["error", "passed"]), ([SUCCESS, ERROR], ["error"]), ([], ["error"])],
    ids=["retried", "failed after completing", "never finished"],
)
def test_dart_passes_a_test_only_when_its_last_attempt_ends_cleanly(events, outcomes):
    assert [result.outcome for result in read(dart_events(*events, {"type": "done"}))] == outcomes
