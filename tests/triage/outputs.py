"""What jobs print."""

LOST = "The hosted runner lost communication with the server."
UNHEALTHY = "dependency failed to start: container shop-db-1 is unhealthy"
CRASH = """Traceback (most recent call last):
  File "app.py", line 3, in <module>
ModuleNotFoundError: No module named 'psycopg'
"""
REPORT = """<testsuite><testcase classname="tests.test_cart" name="test_total">
<failure message="assert 3 == 4">E assert 3 == 4</failure></testcase></testsuite>"""


def pytest_failure(test="test_total"):
    return f"""=================================== FAILURES ===================================
__________________________________ {test} __________________________________
>       assert total([1, 2]) == 4
E       assert 3 == 4

tests/test_cart.py:9: AssertionError
=========================== short test summary info ============================
FAILED tests/test_cart.py::{test} - assert 3 == 4
========================= 1 failed, 1 passed in 0.02s =========================="""
