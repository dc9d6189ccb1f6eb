"""Small reports in each format, and shorthand for reading them."""

import io
import json

from regreen.records.testing import TestResult
from regreen.reports import read_report


def read(report: str | bytes) -> list[TestResult]:
    return read_report(io.BytesIO(report.encode() if isinstance(report, str) else report))


def attempts(report: str | bytes) -> list[tuple[str, str, int]]:
    return [(result.name, result.outcome, result.attempt) for result in read(report)]


def suite(cases: str, attributes: str = 'name="shop"') -> str:
    return f"<testsuite {attributes}>{cases}</testsuite>"


def case(name: str, inside: str = "", owner: str = "shop.CartTest") -> str:
    return f'<testcase classname="{owner}" name="{name}">{inside}</testcase>'


def dart_events(*events: dict[str, object]) -> str:
    opening = [
        {"protocolVersion": "0.1.1", "type": "start"},
        {"type": "suite", "suite": {"id": 0, "path": "test/cart_test.dart"}},
        {"type": "testStart", "test": {"id": 1, "name": "loading test/cart_test.dart", "suiteID": 0}},
        {"type": "testDone", "testID": 1, "result": "success", "hidden": True},
        {"type": "testStart", "test": {"id": 2, "name": "cart adds", "suiteID": 0, "line": 7}, "time": 10},
    ]
    return "\n".join(json.dumps(event) for event in (*opening, *events))


JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="shop.CartTest" tests="3" failures="1">
    <testcase classname="shop.CartTest" name="total" time="1.5">
      <failure message="expected 5 € but was 4 €" type="java.lang.AssertionError"
>java.lang.AssertionError: expected 5 € but was 4 €
\tat org.junit.Assert.fail(Assert.java:89)
\tat shop.CartTest.total(CartTest.java:21)</failure>
    </testcase>
    <testcase classname="shop.CartTest" name="empty()" time="0.1"/>
    <testcase classname="shop.CartTest" name="refund"><skipped message="not built yet"/></testcase>
  </testsuite>
</testsuites>
"""

_DOTNET_TRACE = "   at Shop.CartTests.Total() in /src/Shop/CartTests.cs:line 21"

TRX = f"""<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010">
  <Results>
    <UnitTestResult testId="a" testName="Total" outcome="Failed" duration="00:00:01.5000000">
      <Output><ErrorInfo><Message>Totals differ</Message>
        <StackTrace>{_DOTNET_TRACE}</StackTrace></ErrorInfo></Output>
    </UnitTestResult>
    <UnitTestResult testId="b" testName="Shop.CartTests.Empty" outcome="Passed"/>
    <UnitTestResult testId="b" testName="Refund" outcome="NotExecuted"/>
  </Results>
  <TestDefinitions>
    <UnitTest id="a"><TestMethod className="Shop.CartTests, Shop, Version=1.0.0.0"/></UnitTest>
    <UnitTest id="b"><TestMethod className="Shop.CartTests"/></UnitTest>
  </TestDefinitions>
</TestRun>"""

_FAILURE = f"<failure><message>Totals differ</message><stack-trace>{_DOTNET_TRACE}</stack-trace></failure>"

NUNIT_2 = f"""<test-results><test-suite name="Shop" success="False"><results>
  <test-case name="Shop.CartTests.Total" executed="True" success="False" time="1,5">{_FAILURE}</test-case>
  <test-case name="Shop.CartTests.Empty" executed="True" success="True"/>
  <test-case name="Shop.CartTests.Refund" executed="False"/>
</results></test-suite></test-results>"""

NUNIT_3 = f"""<test-run><test-suite fullname="Shop" result="Failed" site="Child">
  <failure><message>One or more child tests had errors</message></failure>
  <test-case name="Total" fullname="Shop.CartTests.Total" result="Failed" duration="1.5">
    {_FAILURE}</test-case>
  <test-case name="Empty" fullname="Shop.CartTests.Empty" result="Passed"/>
  <test-case name="Refund" fullname="Shop.CartTests.Refund" result="Skipped"/>
</test-suite></test-run>"""

_XUNIT_TESTS = f"""
  <test name="Shop.CartTests.Total" type="Shop.CartTests" result="Fail" time="1.5">{_FAILURE}</test>
  <test name="Empty" type="Shop.CartTests" result="Pass"/>
  <test name="Shop.CartTests.Refund" type="Shop.CartTests" result="Skip"><reason>later</reason></test>
"""
XUNIT_1 = f'<assembly name="Shop.dll" total="3"><class>{_XUNIT_TESTS}</class></assembly>'
XUNIT_2 = f"<assemblies><assembly><errors/><collection>{_XUNIT_TESTS}</collection></assembly></assemblies>"

MOCHA = json.dumps(
    {
        "stats": {"tests": 3},
        "tests": [],
        "pending": [{"fullTitle": "cart refunds"}],
        "failures": [{"fullTitle": "cart adds", "duration": 1500, "err": {"message": "1 == 2"}}],
        "passes": [{"fullTitle": "cart syncs", "currentRetry": 1, "err": {}}],
    },
    indent=2,
)

DART = dart_events(
    {"type": "error", "testID": 2, "error": "Expected: <2>\n  Actual: <1>\n", "isFailure": True},
    {"type": "testDone", "testID": 2, "result": "failure", "time": 1510},
    {"type": "done", "success": False},
)

DOTNET = {"trx": TRX, "nunit2": NUNIT_2, "nunit3": NUNIT_3, "xunit1": XUNIT_1, "xunit2": XUNIT_2}
EVERY_FORMAT = {"junit": JUNIT, "mocha": MOCHA, "dart": DART, **DOTNET}
