import re
import subprocess
import sys

import pytest

from tests.reports.samples import read

PROJECT = """\
import pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("still open")

class TestCart:
    @pytest.mark.parametrize("price", ["1.5", "a::b/c"])
    def test_total(self, price):
        assert price == "1.5", "\\x1b[31mwrong price\\x1b[0m"

def test_closes(leaky):
    raise KeyError("sku")

@pytest.mark.skip(reason="not built yet")
def test_refund():
    pass
"""


@pytest.fixture(scope="module", params=["xunit2", "xunit1"])
def run(request, tmp_path_factory):
    """The log of a real run, and its report's results by name."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "tests").mkdir()
    (folder / "pytest.ini").write_text(f"[pytest]\njunit_family = {request.param}\n")
    (folder / "tests/test_cart.py").write_text(PROJECT)
    (folder / "tests/test_broken.py").write_text("def broken(:\n")
    options = ["--junitxml=report.xml", "--continue-on-collection-errors", "--color=no"]
    log = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True, text=True
    )
    return log.stdout, {result.name: result for result in read((folder / "report.xml").read_bytes())}


def test_failed_tests_have_the_names_that_the_log_prints(run):
    log, results = run
    logged = set(re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", log))
    assert len(logged) == 3
    assert {name for name, result in results.items() if result.outcome.is_failure} == logged


def test_a_failure_has_its_file_a_line_in_the_test_and_a_plain_message(run):
    result = run[1]["tests/test_cart.py::TestCart::test_total[a::b/c]"]
    assert (result.file, result.message) == ("tests/test_cart.py", "AssertionError: wrong price")
    assert result.line in (9, 11)


def test_a_collection_error_names_the_exception(run):
    assert run[1]["tests/test_broken.py"].message.startswith("SyntaxError")


def test_a_teardown_error_does_not_replace_the_failure_before_it(run):
    result = run[1]["tests/test_cart.py::test_closes"]
    assert (result.message, result.attempt) == ("KeyError: 'sku'", 1)
    assert "still open" in result.detail
