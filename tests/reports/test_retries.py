import pytest

from regreen.reports import final_results
from tests.reports.samples import case, read, suite

FAILURE = '<failure message="no">no\n\tat shop.CartTest.adds(CartTest.java:3)</failure>'
GO = '<properties><property name="go.version" value="go1.24"/></properties>'


def gradle(cases):
    return suite(f"<properties/>{cases}<system-out/><system-err/>", 'name="shop.CartTest" hostname="ci"')


def history(report):
    return [(result.outcome, result.attempt) for result in read(report) if "adds" in result.name]


RETRIED = {
    "surefire": suite(case("adds", '<flakyFailure message="no"/>')),
    "gradle": gradle(case("adds()", FAILURE) + case("other()") + case("adds()")),
    "gotestsum": suite(GO + case("adds", FAILURE) + case("other") + case("adds")),
    "pytest-rerunfailures": suite(case("adds") * 2, 'name="pytest" tests="1"'),
}


@pytest.mark.parametrize("report", RETRIED.values(), ids=RETRIED)
def test_a_retry_that_passed_is_the_final_result(report):
    assert history(report) == [("failed", 1), ("passed", 2)]
    assert {result.outcome for result in final_results(read(report))} == {"passed"}


def test_reruns_follow_the_first_failure():
    again = '<rerunError message="third"><stackTrace>deep</stackTrace></rerunError>'
    report = suite(case("adds", f'{FAILURE}<rerunFailure message="second"/>{again}'))
    assert history(report) == [("failed", 1), ("failed", 2), ("error", 3)]
    assert [(result.message, result.detail) for result in final_results(read(report))] == [("third", "deep")]


PAIR = case("adds", FAILURE) + case("adds")
NAMESAKES = {
    "jest titles": f'<testsuites name="jest tests">{suite(PAIR)}</testsuites>',
    "unknown runner": suite(PAIR),
    "two suites": f"<testsuites>{suite(GO + case('adds', FAILURE))}{suite(GO + case('adds'))}</testsuites>",
    "gradle rows": gradle(case("[1] adds", FAILURE) + case("[1] adds")),
    "testng invocations": gradle(PAIR.replace("</failure>", "\n\tat org.testng.Runner.run()</failure>")),
    "go test -count": suite(GO + PAIR + case("other") * 2),
    "pytest duplicates": suite(PAIR, 'name="pytest" tests="2"'),
    "two frameworks": """<TestRun><Results><UnitTestResult testName="adds" outcome="Failed"/>
        <UnitTestResult testName="adds" outcome="Passed"/></Results></TestRun>""",
}


@pytest.mark.parametrize("report", NAMESAKES.values(), ids=NAMESAKES)
def test_a_passing_namesake_never_hides_a_failure(report):
    assert history(report) == [("failed", 1), ("passed", 1)]
    assert final_results(read(report)) == read(report)


def test_a_retry_replaces_only_its_own_first_attempt():
    report = suite(case("adds", FAILURE) + case("adds", "<flakyError/>"))
    assert [(result.outcome, result.attempt) for result in final_results(read(report))] == [
        ("failed", 1),
        ("passed", 2),
    ]


def test_a_pytest_test_that_passed_twice_is_not_called_flaky():
    assert history(suite(case("adds") * 2, 'name="pytest" tests="2"')) == [("passed", 1), ("passed", 1)]


def test_several_failures_in_one_case_are_one_attempt():
    assert history(suite(case("adds", FAILURE * 2))) == [("failed", 1)]
