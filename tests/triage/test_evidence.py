import json

import pytest

from tests.fake_github import Job
from tests.support import run_regreen
from tests.triage.outputs import REPORT, pytest_failure

RED = Job("test", "failure", pytest_failure())


@pytest.fixture
def judged(github, regreen):
    def judge(url):
        [job] = json.loads(regreen("why", "--json", url).stdout)["jobs"]
        assert len(github.requests) <= 40
        return job

    return judge


@pytest.fixture
def stored(regreen):
    return lambda query: [
        list(json.loads(row).values()) for row in regreen("sql", "--json", query).stdout.splitlines()
    ]


def land(shop, *jobs):
    """A commit on main, built if it has jobs."""
    sha = shop.commit({f"file{len(shop.runs)}.py": str(shop.now)})
    if jobs:
        shop.run(*jobs)
    return sha


def propose(shop, *jobs, fork=None):
    shop.commit({"cart.py": "total = 3"}, "totals", author="bob", fork=fork)
    return shop.run(*jobs, pull=shop.pull_request("totals", fork=fork))


def repaired_base(shop):
    land(shop, Job())
    culprit = land(shop, RED)
    for _ in range(3):
        land(shop, RED)
    run = propose(shop, RED)
    land(shop, Job())
    return run.url, "base_broken", culprit


def pass_on_retry(shop):
    land(shop, Job())
    return f"{propose(shop, RED).rerun(Job()).url}/attempts/1", "flaky", None


@pytest.mark.parametrize("story", [repaired_base, pass_on_retry])
def test_the_verdict_comes_from_an_empty_store_within_40_requests_and_stays_after_a_sync(
    github, shop, judged, story
):
    url, kind, culprit = story(shop)
    first = judged(url)
    assert run_regreen("sync", shop.path).returncode == 0
    for job in (first, judged(url)):
        assert (job["verdict"]["kind"], job["verdict"]["culprit"]) == (kind, culprit)
        assert ("repaired" in json.dumps(job)) == (story is repaired_base)
    assert github.count("/logs") == 1


def test_a_push_is_judged_against_the_nearest_ancestor_that_ran_the_job(shop, judged):
    land(shop, Job())
    shop.commit({"docs/index.md": "Shop"})
    shop.run(Job("test", "skipped"))
    shop.commit({"tests/test_cart.py": "4"})
    assert judged(shop.run(RED).url)["verdict"]["kind"] == "own_change"


def test_a_base_is_found_behind_many_newer_runs(shop, judged):
    land(shop, Job())
    run = propose(shop, RED)
    land(shop)
    for _ in range(31):
        shop.run(Job())
    assert judged(run.url)["verdict"]["kind"] == "own_change"


def test_at_the_bound_the_search_for_a_culprit_goes_before_the_base_does(shop, judged):
    shards = [Job(f"shard {index}") for index in range(120)]
    uploads = {f"results-{index}": {"junit.xml": REPORT} for index in range(5)}
    red = Job("test", "failure", pytest_failure(), artifacts=uploads)
    land(shop, Job())
    for _ in range(6):
        land(shop, red, *shards)
    assert judged(propose(shop, red, *shards, fork="bob").url)["verdict"]["kind"] == "base_broken"


def test_sync_completes_what_why_stored_in_part_and_the_change_is_still_at_fault(shop, judged, stored):
    base = land(shop, Job(artifacts={"junit": {"a.xml": '<testsuite><testcase name="a"/></testsuite>'}}))
    url = propose(shop, RED).url
    assert judged(url)["verdict"]["kind"] == "own_change"
    query = f"SELECT has_reports, commits.changed_files FROM jobs JOIN commits USING sha WHERE sha = '{base}'"
    assert stored(query) == [[False, []]]
    run_regreen("sync", shop.path)
    assert stored(query) == [[True, ["file0.py"]]]
    assert judged(url)["verdict"]["kind"] == "own_change"
