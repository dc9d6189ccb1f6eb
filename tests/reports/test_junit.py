from xml.sax.saxutils import escape

import pytest

from regreen.records.testing import identify_test
from regreen.reports import limits
from tests.reports.samples import case, read, suite

NAMES = [
    ('name="jest tests"', 'classname="cart adds" name="cart adds"', "cart adds"),
    ('name="jest tests"', 'classname=" top" name=" top"', "top"),
    ('name="jest tests"', 'classname="cart" name="adds"', "cart adds"),
    ('name="vitest tests"', 'classname="a.test.ts" name="cart &gt; adds"', "a.test.ts > cart > adds"),
    ('id="" name=""', 'classname="a.spec.ts" name="cart › adds"', "a.spec.ts › cart › adds"),
    ('name="Mocha Tests"', 'classname="adds" name="cart adds"', "cart adds"),
    ('name="nextest-run"', 'classname="shop::bin/till" name="cart::adds"', "shop::bin/till cart::adds"),
    ("", 'classname="example.com/shop/cart" name="TestAdd/empty"', "example.com/shop/cart.TestAdd/empty"),
    ("", r'class="Shop\CartTest" classname="Shop.CartTest" name="testAdd"', r"Shop\CartTest::testAdd"),
    ("", 'classname="spec.cart_spec" name="Cart adds"', "Cart adds"),
    ("", 'classname="cart_test" name="cart_test"', "cart_test"),
    ("", 'classname="CartTest" name="Adds"', "CartTest.Adds"),
    ('name="pytest tests"', 'classname="shop.cart" name="check"', "shop.cart::check"),
    ('name="pytest tests"', 'classname="shop.cart.A" name="b" file="shop/cart.py"', "shop/cart.py::A::b"),
]


@pytest.mark.parametrize(("root", "attributes", "name"), NAMES)
def test_a_name_reads_as_its_runner_prints_it(root, attributes, name):
    inner = suite(f"<testcase {attributes}/>", 'name="a.spec.ts"')
    assert read(f"<testsuites {root}>{inner}</testsuites>")[0].name == name


def test_a_jest_title_with_brackets_has_one_id_in_log_and_report():
    (result,) = read(suite(case("add() sums carries", owner="add() sums carries")))
    assert result.id == identify_test("add() › sums › carries")


MESSAGES = [
    ("Failed", "=== RUN   TestAdd\n    cart_test.go:9: got 1\n--- FAIL: TestAdd", "cart_test.go:9: got 1"),
    ("Failed", "    cart_test.go:9: starting\n--- FAIL: TestAdd\npanic: nil map\n", "panic: nil map"),
    ("", "thread 'adds' panicked at src/cart.rs:9:5:\nempty cart\nnote: run with", "empty cart"),
    (
        "",
        "Error: not equal\n\nExpected: 2\nReceived: 1\n  at a.js:1:1",
        "Error: not equal Expected: 2 Received: 1",
    ),
    (
        "",
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nKeyError: 1',
        "KeyError: 1",
    ),
    ("", "shop.CartTest.adds\nFailed asserting that 1 is 2.\n\n/a.php:3", "Failed asserting that 1 is 2."),
    ("", "", "failed without a message"),
]


@pytest.mark.parametrize(("stated", "trace", "message"), MESSAGES)
def test_the_message_is_the_line_that_says_what_went_wrong(stated, trace, message):
    (result,) = read(suite(case("adds", f'<failure message="{stated}">{escape(trace)}</failure>')))
    assert result.message == message


def test_a_failure_without_a_trace_is_explained_by_its_output():
    output = "<system-out>starting\ncart.c:4: Assertion `n' failed.</system-out>"
    (result,) = read(suite(case("adds", f'<failure message="Failed"/>{output}')))
    assert result.message == "cart.c:4: Assertion `n' failed."


def test_a_bazel_target_is_named_and_explained_by_its_suites_output():
    report = suite(
        '<testcase name="shop/cart_test"><error message="exited with error code 1"/></testcase>'
        "<system-out>Executing tests from //shop:cart_test\nno such table</system-out>",
        'name="shop/cart_test"',
    )
    (result,) = read(report)
    assert result.name == "//shop:cart_test"
    assert "no such table" in result.detail


def test_a_ctest_program_that_could_not_start_is_an_error():
    (result,) = read(suite(case("adds", '<skipped message="Unable to find executable"/>')))
    assert result.outcome == "error"


def test_cases_without_a_class_take_the_name_of_their_innermost_suite():
    report = suite(
        suite('<testcase name="adds"/>', 'name="cart"') + '<testcase name="opens" status="disabled"/>'
    )
    assert {result.name: result.outcome for result in read(report)} == {
        "cart.adds": "passed",
        "shop.opens": "skipped",
    }


@pytest.mark.parametrize(
    ("cases", "outcomes"), [("", ["failed", "passed"]), (case("adds"), ["passed", "error"])]
)
def test_a_suite_that_counts_a_failure_and_lists_none_is_not_green(cases, outcomes):
    results = read(suite(cases, 'name="shop" tests="2" failures="1"'))
    assert [result.outcome for result in results] == outcomes


def test_secrets_reach_no_field():
    token = "ghp_" + "a1B2c3" * 6
    failure = f'<failure message="bad {token}" file="{token}.py">sent {token}</failure>'
    (result,) = read(suite(case(f"logs in[{token}]", failure)))
    assert token not in repr(result)
    assert result.message.startswith("bad ")


def test_long_text_is_bounded_and_keeps_both_ends():
    trace = "first\n" + "noise\n" * 400_000 + "last"
    (result,) = read(suite(case("adds", f'<failure message="{"so long " * 500}">{trace}</failure>')))
    assert len(result.message) == limits.MAX_MESSAGE
    assert len(result.detail) <= limits.MAX_DETAIL
    assert result.detail.startswith("so long")
    assert result.detail.endswith("last")
