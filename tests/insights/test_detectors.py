from datetime import timedelta

import pytest

from regreen.insights.outside import fetch_outside
from regreen.records.alerts import Alert
from tests.history.samples import GREEN, RED, START
from tests.insights.pipeline import OUTAGE, red
from tests.support import github_log

RETRIED = """<testsuite><testcase classname="tests.test_cart" name="test_total">
<flakyFailure message="the port is taken"/></testcase></testsuite>"""


def test_one_commit_that_breaks_several_jobs_and_pull_requests_is_one_insight(shop):
    shop.land()
    shop.job(name="other")
    culprit = shop.land(RED, author="dev-9", title="Round totals")
    shop.job(red("test_tax"), name="other")
    shop.pull(1, RED)
    shop.pull(2, RED)
    shop.land()
    [insight] = shop.insights()
    assert (insight.problem.kind, insight.state) == ("broken_branch", "open"), "one job is still red"
    assert (insight.problem.spells[0].culprit.sha, insight.owners) == (culprit, ("dev-9",))
    assert (insight.cost.pull_requests, insight.cost.ci_minutes) == (2, 20)


def test_ones_own_branch_and_a_job_that_may_fail_are_no_insight(shop):
    shop.land(times=2)
    for attempt in range(4):
        shop.pull(1, RED, sha=f"{attempt:040x}")
    shop.pull(2, red("test_mine"))
    shop.pull(2, attempt=2)
    shop.pull(3, OUTAGE)
    shop.land(RED, times=3, name="nightly", allowed_to_fail=True)
    assert shop.insights() == []


def test_two_unrelated_breakages_are_two_and_the_costlier_comes_first(shop):
    shop.land()
    shop.job(name="slow")
    shop.land(RED)
    shop.job(name="slow")
    shop.land(RED)
    shop.job(red("test_tax"), name="slow", minutes=200)
    assert [each.problem.tests for each in shop.insights()] == [
        ("tests/test_cart.py::test_tax",),
        ("tests/test_cart.py::test_total",),
    ]


def test_a_late_rerun_of_an_old_commit_or_an_outage_repairs_nothing(shop):
    old = shop.land()
    shop.land(RED)
    shop.job(sha=old, attempt=2)
    shop.land(OUTAGE)
    assert shop.summary() == [("broken_branch", "open")]


def test_commits_that_change_only_documents_are_no_suspects(shop):
    shop.land()
    culprit = shop.commit(files=("shop/cart.py",))
    shop.land(RED, files=("README.md",))
    assert shop.insights()[0].problem.spells[0].culprit.sha == culprit


def test_an_outage_on_main_is_an_incident_and_no_broken_branch(shop):
    shop.land(times=3)
    shop.land(OUTAGE)
    shop.pull(1, OUTAGE)
    shop.pull(2, OUTAGE, name="lint")
    assert shop.summary() == [("incident", "open")]
    shop.land()
    assert shop.summary() == [("incident", "resolved")]


def test_a_moved_dependency_is_drift_and_no_broken_branch(shop):
    shop.land(GREEN, fails=False, times=2)
    moved = RED.replace("idna-3.7", "idna-4.0")
    shop.job(moved)
    shop.pull(1, moved)
    shop.land(moved)
    [insight] = shop.insights()
    assert (insight.problem.kind, insight.problem.packages) == ("dependency_drift", ("idna 3.7 → 4.0",))


@pytest.mark.parametrize(
    ("error", "files", "kind"),
    [
        ("idna has no codec", (), "dependency_drift"),
        ("idna has no codec", ("requirements.txt",), "broken_branch"),
        ("the cart has no codec", (), "broken_branch"),
    ],
)
def test_without_changed_files_an_error_that_names_a_moved_package_is_drift(shop, error, files, kind):
    shop.land(GREEN, fails=False, times=2, files=files)
    moved = RED.replace("idna-3.7", "idna-4.0").replace("assert 29 == 30", f"LookupError: {error}")
    shop.land(moved, files=files)
    shop.pull(1, moved)
    [insight] = shop.insights()
    assert insight.problem.kind == kind
    assert "no change to the code" not in insight.problem.cause


def test_a_package_that_only_the_stack_trace_names_is_drift_too(shop):
    shop.land(GREEN, fails=False, times=2)
    frame = ".venv/lib/site-packages/idna/core.py:40: in encode\n"
    moved = RED.replace("idna-3.7", "idna-4.0").replace("E       assert", f"{frame}E       assert")
    shop.land(moved)
    shop.pull(1, moved)
    assert shop.summary() == [("dependency_drift", "open")]


def test_a_bump_that_breaks_main_is_remembered_by_its_package(shop):
    shop.land(GREEN, fails=False)
    shop.land(RED.replace("idna-3.7", "idna-4.0"), files=("requirements.txt",))
    shop.land(GREEN, fails=False)
    [insight] = shop.insights()
    assert (insight.problem.kind, insight.problem.packages) == ("broken_branch", ("idna 3.7 → 4.0",))


def test_tests_that_flake_together_are_one_insight_and_others_their_own(shop):
    both = RED.replace("FAILED tests", "FAILED tests/test_cart.py::test_twin - assert 1 == 2\nFAILED tests")
    shop.land(times=3)
    for number in (1, 2):
        shop.flake(number, both)
        shop.flake(number + 10, red("test_alone"))
    assert sorted(len(each.problem.tests) for each in shop.insights()) == [1, 2]
    assert shop.summary() == [("flaky_test", "open")] * 2


def test_a_test_that_its_runner_retries_is_flaky_though_every_job_is_green(shop):
    shop.land(reports=[RETRIED])
    shop.insights()
    shop.land(times=2)
    shop.land(reports=[RETRIED])
    [insight] = shop.insights()
    assert (insight.problem.kind, len(insight.problem.hits)) == ("flaky_test", 2)
    assert "the port is taken" in insight.problem.cause


def test_a_slowdown_names_its_commit_and_closes_with_the_one_that_cured_it(shop):
    shop.land(times=20)
    culprit = shop.land(minutes=6.5)
    shop.land(minutes=6.5, times=9)
    [insight] = shop.insights()
    assert insight.problem.title == "test is 30% slower: 5m 00s → 6m 30s"
    shop.land(minutes=6.5, times=3)
    fix = shop.land()
    shop.land(times=9)
    [spell] = shop.insights()[0].problem.spells
    assert (spell.culprit.sha, spell.fix.sha) == (culprit, fix)


def test_a_bad_label_explains_a_flaky_test(shop):
    for number in range(48):
        is_bad = number % 4 == 1
        shop.land(RED if is_bad else None, runner_labels=("linux", "spot") if is_bad else ("linux",))
        if is_bad:
            shop.job(attempt=2, runner_labels=("linux",))
    [insight] = shop.insights()
    assert insight.problem.kind == "runner"
    assert "labelled spot" in insight.problem.title


def test_failures_at_one_hour_name_the_job_beside_them(shop):
    for day in range(8):
        for hour in (2, 6, 9, 12, 15, 18, 21):
            shop.now = START + timedelta(days=day, hours=hour + 12)
            shop.land(RED if hour == 2 else None)
            if hour == 2:
                shop.job(name="backup", started_at=shop.now)
                shop.now += timedelta(hours=1)
                shop.job(attempt=2)
    [insight] = shop.insights()
    assert insight.problem.title.startswith("test fails between 02:00 and 03:00 UTC")
    assert "CI / backup" in insight.problem.cause


def test_an_audit_and_the_hosts_alerts_on_one_package_are_one_insight(shop):
    class Host:
        def security_alerts(self):
            about = ("high", "XSS", "web/requirements.txt", "3.1.6", "open", "", START)
            return [Alert(str(n), "Jinja2", "pip", f"GHSA-{n}", *about) for n in (1, 2)]

        def file(self, path, ref):
            return b"* @acme/all\n/web/ @acme/web\n" if path == "CODEOWNERS" else None

    shop.land(github_log(("pip-audit", "jinja2 3.1.2 PYSEC-2025-66 3.1.6", 0)), fails=False)
    fetch_outside(shop.state, shop.repository, Host())
    [insight] = shop.insights()
    assert (insight.problem.kind, insight.owners) == ("security_alert", ("@acme/web",))


def test_silence_closes_nothing_but_a_job_that_was_removed_does(shop):
    for log in (None,) * 5 + (RED,):
        shop.land(log)
    shop.now += timedelta(days=200)
    shop.pull(1, name="other")
    assert shop.summary() == [("broken_branch", "open")]
    shop.land(name="other", times=5)
    shop.now += timedelta(days=1)
    shop.land(name="other")
    [insight] = shop.insights()
    assert insight.problem.spells[-1].ending == "The job test no longer runs."
