from hashlib import sha256

import pytest

from regreen.logs.signatures import VERSION, sign
from tests.support import explain

SAME = [
    ("connect ECONNREFUSED 127.0.0.1:41237", "connect ECONNREFUSED 127.0.0.1:5501"),
    ("listen EADDRINUSE: address already in use :::3000", "listen EADDRINUSE: address already in use :::31"),
    ("Pool(host='localhost', port=8123): refused", "Pool(host='localhost', port=40999): refused"),
    ("bind ('127.0.0.1', 8000) refused", "bind ('127.0.0.1', 41000) refused"),
    ("no file /home/runner/work/a/a/data.csv", "no file /builds/team/a/data.csv"),
    (r"no file D:\a\shop\shop\data.csv", "no file /home/dev/shop/data.csv"),
    ("no file '/tmp/pytest-of-ci/pytest-3/t0/out.txt'", "no file '/tmp/pytest-of-me/pytest-41/t0/out.txt'"),
    ("cannot open /tmp/tmpa8xk2zq1", "cannot open /tmp/tmpzzqwbbcd"),
    ("cannot open /tmp/tmpa8xk2zq1/db.sqlite", "cannot open /tmp/tmpzzqwbbcd/db.sqlite"),
    ("gave up after 30.2s", "gave up after 1m4s"),
    ("slow query took 5003 ms", "slow query took 61 ms"),
    (
        "order 550e8400-e29b-41d4-a716-446655440000 is gone",
        "order 7c9e6679-7425-40de-944b-e07fc1f90ae7 is gone",
    ),
    ("order 8837261 is gone", "order 99120 is gone"),
    ("<Cart object at 0x7f6571a56cf0> is empty", "<Cart object at 0x7f00aa11bb22> is empty"),
    ("bad object 8555659f56f46f846c56", "bad object 0d5017932d73f935c4ec"),
    ("worker 3 (pid 4120) died at 2026-03-04T05:06:07Z", "worker 11 (pid 77) died at 2026-12-01T23:00:59Z"),
    ("src/cart.py:12:5: F821 Undefined name `x`", "src/cart.py:140:9: F821 Undefined name `x`"),
    ("src/cart.ts(7,49): error TS2339: no 'price'", "src/cart.ts(70,3): error TS2339: no 'price'"),
    ("Cart.java:[10,21] incompatible types", "Cart.java:[99,2] incompatible types"),
    ("bad indent on line 12", "bad indent on line 340"),
    ("GET https://a.example/v1?page=2 gave 404", "GET https://a.example/v1?page=9 gave 404"),
]

DIFFERENT = [
    ("assert 200 == 404", "assert 200 == 500"),
    ("assert 125000 == 120000", "assert 125000 == 990000"),
    ("KeyError: 'plum'", "KeyError: 'pear'"),
    ("KeyError: 'plum'", "ValueError: 'plum'"),
    ("error TS2339: bad", "error TS2322: bad"),
    ("no file /srv/a/data.csv", "no file /srv/a/prices.csv"),
    ("No matching distribution for flask==3.0.3", "No matching distribution for flask==3.1.0"),
    ("GET https://a.example/orders gave 404", "GET https://a.example/prices gave 404"),
    ("expected '/cart/view' to be '/login'", "expected '/order/view' to be '/login'"),
    ("Cannot find module '@shop/cart'", "Cannot find module '@shop/orders'"),
    ("expected {'a':1} but got {'a':2}", "expected {'a':1} but got {'a':3}"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_a_signature_ignores_what_changes_between_runs(one, other):
    assert sign(one) == sign(other)
    assert not sign(one).generic


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_a_signature_differs_when_the_error_does(one, other):
    assert sign(one) != sign(other)


def test_one_error_in_two_tests_or_files_is_two_failures():
    assert sign("boom", test="test_a") != sign("boom", test="test_b")
    assert sign("boom", file="a.py") != sign("boom", file="b.py")


def test_the_values_under_a_stock_assertion_count():
    def signature(received):
        log = f"  ● cart › sums\n\n    expect(a).toBe(b)\n\n    Expected: 1\n    Received: {received}\n"
        return explain(log).failures[0].signature

    assert signature(2) == signature(2) != signature(3)


@pytest.mark.parametrize(
    "line",
    [
        "##[error]Process completed with exit code 1.",
        "Error: exit code 2",
        "Error: Command failed",
        "make: *** [Makefile:4: test] Error 2",
        "dependency failed to start: container shop-db-1 exited (1)",
        "container shop-db-1 is unhealthy",
        "##[error]The operation was canceled.",
        "FAILED tests/test_cart.py::test_total",
        "all done here",
    ],
)
def test_a_failure_that_says_nothing_is_generic(line):
    assert explain(line).failures[0].signature.generic


def test_this_versions_signatures_do_not_move():
    """Stored signatures must keep matching. If this has to change, raise `signatures.VERSION` too."""
    digests = "".join(sign(one).digest for one, _ in SAME + DIFFERENT)
    assert (VERSION, hash_of(digests)) == (1, "2973b6e0b890")


def hash_of(text):
    return sha256(text.encode()).hexdigest()[:12]
