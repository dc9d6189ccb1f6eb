import pytest

from regreen.history.search import search
from regreen.history.status import MissingReport, status
from regreen.logs.signatures import sign
from regreen.records.history import Conclusion, LogState
from tests.history.samples import GREEN, RED, REPORT, bundle, full_bundle

TEST = "tests/test_cart.py::test_total"


def record(history, repository):
    """The test's record, on which the view and the direct question must agree."""
    runs = [(run.job_id, run.outcome, run.inferred) for run in history.test_record([repository], TEST)]
    query = "SELECT job_id, outcome, inferred FROM test_results WHERE test_id LIKE '%total' ORDER BY 1"
    assert list(map(tuple, history.sql([repository], query).rows)) == runs
    return runs


def test_a_failure_keeps_what_its_signature_is_computed_from(history, repository, ask):
    history.add(repository, [bundle(1, RED), bundle(2, RED, conclusion=Conclusion.SUCCESS)])
    ((job_id, message, test, file, digest, version),) = ask(
        "SELECT job_id, message, test, file, signature, signature_version FROM failures"
    )
    signature = sign(message, test, file)
    assert (job_id, test, digest, version) == ("1", TEST, signature.digest, signature.version)
    assert ask("SELECT category, tool, failed_step FROM jobs WHERE job_id = '1'") == [
        ["test", "pytest", "Run pytest"]
    ]


def test_a_report_is_preferred_to_the_log_and_shares_its_test_ids(history, repository, ask):
    history.add(repository, [bundle(1, RED), bundle(2, RED, reports=[REPORT])])
    assert ask("SELECT job_id, source, seconds FROM test_results WHERE outcome = 'failed' ORDER BY 1") == [
        ["1", "log", None],
        ["2", "report", 0.5],
    ]
    assert record(history, repository) == [("1", "failed", False), ("2", "failed", False)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pass_is_inferred_from_dots_whichever_job_is_stored_first(history, repository, order):
    for job in [bundle(1), bundle(2, RED), bundle(3)][::order]:
        history.add(repository, [job])
    assert record(history, repository) == [
        ("1", "passed", True),
        ("2", "failed", False),
        ("3", "passed", True),
    ]


def test_a_test_known_from_a_report_is_inferred_in_a_log(history, repository):
    history.add(repository, [full_bundle(1), bundle(2)])
    assert record(history, repository) == [("1", "failed", False), ("2", "passed", True)]


def test_no_pass_is_inferred_from_a_suite_that_skipped_stopped_or_never_ran(
    history, repository, new_repository
):
    skipping = GREEN.replace("py ...", "py .s.").replace("3 passed", "2 passed, 1 skipped")
    stopped = GREEN[: GREEN.index("py ...") + 4] + "\n"
    other_suite = GREEN.replace("test_cart", "test_user")
    history.add(repository, [bundle(1, RED), bundle(2, skipping), bundle(3, stopped), bundle(4, other_suite)])
    history.add(other := new_repository(), [bundle(5)])
    assert [run.job_id for run in history.test_record([repository, other], TEST)] == ["1"]


def test_a_pass_is_inferred_only_for_a_kind_of_job_that_has_run_the_test(history, repository):
    skipped = REPORT.replace("failure", "skipped")
    jobs = [bundle(1, RED), bundle(2), bundle(3, name="smoke"), bundle(4, workflow="Nightly")]
    history.add(repository, [*jobs, bundle(5, name="mac", reports=[skipped]), bundle(6, name="mac")])
    assert record(history, repository) == [
        ("1", "failed", False),
        ("2", "passed", True),
        ("5", "skipped", False),
    ]


def test_a_record_can_be_bounded_at_both_ends(history, repository):
    jobs = [bundle(number, RED, branch=f"b{number}") for number in (1, 2, 3)]
    history.add(repository, jobs)
    (run,) = history.test_record(
        [repository], TEST, since=jobs[1].job.started_at, as_of=jobs[2].job.started_at
    )
    assert (run.job_id, run.branch, run.sha, run.repo) == ("2", "b2", jobs[1].job.sha, repository.path)


def test_installed_versions_are_stored(history, repository, ask):
    history.add(repository, [bundle(1)])
    assert ask("SELECT name, version FROM dependencies ORDER BY name") == [
        ["idna", "3.7"],
        ["requests", "2.32.3"],
    ]


def test_search_says_where_how_often_and_since_when(history, repository, new_repository):
    jobs = [bundle(1, "fine\n"), bundle(3, "db is down\ndb is down again\n"), full_bundle(2)]
    history.add(repository, jobs)
    history.add(new_repository(), jobs)
    database = history.seeing(repository)
    (hit,) = search(database, "is down")
    assert (hit.lines, hit.jobs, hit.failed_jobs, hit.first_seen_at) == (3, 2, 1, jobs[2].job.started_at)
    assert (hit.job_id, hit.file, hit.line_no, hit.line) == ("2", "db.log", 1, "db is down")
    assert search(database, "IS DOWN") == search(database, "is%down") == []
    assert search(database, "IS DOWN", ignore_case=True) == [hit]


def test_status_shows_gaps_missing_logs_and_the_flag_for_reports(history, repository):
    assert status(history.seeing(repository)).newest_job_at is None
    jobs = [
        bundle(1, RED),
        bundle(2, LogState.EXPIRED),
        full_bundle(300, name="reported"),
        bundle(301, "ok\n", name="lint"),
    ]
    history.add(repository, jobs)
    found = status(history.seeing(repository))
    assert (found.jobs, found.failed_jobs, found.logs) == (4, 2, {"stored": 3, "expired": 1})
    assert [(gap.after_at, gap.before_at) for gap in found.gaps] == [
        (jobs[1].job.started_at, jobs[2].job.started_at)
    ]
    assert found.missing_reports == [MissingReport("CI", "test", "pytest --junitxml=report.xml")]
    assert found.delay_seconds == (found.last_stored_at - jobs[3].job.completed_at).total_seconds()
