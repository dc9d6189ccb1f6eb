import json
import sys

import pytest

from regreen.cli import main
from regreen.history import open_history
from regreen.records.history import Conclusion, RepositoryInfo
from regreen.settings import Settings
from regreen.state import open_state
from tests.history.samples import GREEN, RED, REPORT, START, bundle

NAME = "tests/test_cart.py::test_total"
RETRIED = """<testsuite><testcase classname="tests.test_cart" name="test_total">
<flakyFailure message="[bold]refused on port {}"/></testcase></testsuite>"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    with open_state(settings) as state, open_history(settings) as history, history.turn():
        jobs = [
            bundle(1, RED, runner="GitHub Actions 1", reports=[REPORT], conclusion=Conclusion.FAILURE),
            bundle(2, RED, sha="retried", runner="GitHub Actions 2"),
            bundle(3, GREEN, sha="retried", attempt=2, runner="GitHub Actions 3"),
            bundle(50, reports=[RETRIED.format(4001)], branch="\x1b[2J" + "long" * 30, runner="mac"),
            bundle(51, reports=[RETRIED.format(4002)], runner="mac"),
            bundle(52, GREEN, runner="mac"),
        ]
        history.add(state.register(RepositoryInfo("github.com", "acme/shop")), jobs)
        yield settings.home


@pytest.fixture
def history(home, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setenv("REGREEN_HOME", str(home))
        monkeypatch.setattr(sys, "argv", ["regreen", "history", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or 0, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("typed", [NAME, "tests.test_cart.test_total", "test_total", "TOTAL"])
def test_a_record_is_found_by_either_name_or_a_part_and_counts_each_job_once(history, typed):
    record = json.loads(history(typed, "--json")[1])
    assert [record[key] for key in ("runs", "failures", "passed_on_retry", "inferred_passes")] == [6, 4, 3, 2]
    assert (record["first_failure"]["job_id"], record["last_failure"]["job_id"]) == ("1", "51")
    assert [way["runs"] for way in record["ways"]] == [2, 2]
    assert {each["name"]: each["runs"] for each in record["runners"]} == {"GitHub Actions": 3, "mac": 3}


def test_days_count_back_from_the_newest_job_and_not_from_the_clock(history):
    assert json.loads(history(NAME, "--json", "--days", "1")[1])["runs"] == 3


def test_the_record_fits_one_screen_and_other_peoples_text_stays_text(history):
    lines = (shown := history(NAME)[1]).splitlines()
    assert (len(lines) <= 24, max(map(len, lines)) <= 80, "\x1b" in shown) == (True, True, False)
    assert "2× [bold]refused on port 4002" in shown
    assert f"{START:%Y-%m-%d} XX~." in shown


@pytest.mark.parametrize(("typed", "said"), [("test_cart", "2 tests match"), ("test_totle", "The nearest")])
def test_a_name_that_fits_several_tests_or_none_gets_a_list(history, typed, said):
    code, shown = history(typed)
    assert (code, said in shown, NAME in shown) == (2, True, True)
