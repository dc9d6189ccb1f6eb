import io
from datetime import timedelta

import pytest

from regreen.providers.github.log_facts import Checkout, find_checkout
from regreen.providers.github.workflow_file import WorkflowFile
from regreen.records.history import Conclusion, LogState
from tests.fake_github import Job, ago

HEAD, BASE, MERGE, OTHER = (letter * 40 for letter in "abcd")
WORKFLOW = """
jobs:
  lint:
    continue-on-error: true
  lint-docs: {}
  test:
    continue-on-error: ${{ matrix.experimental }}
    strategy: {matrix: {python: [3.10], experimental: [false], include: [{python: 3.14, experimental: true}]}}
  rust:
    name: Rust ${{ matrix.toolchain }} on ${{ matrix.os }}
    continue-on-error: ${{ matrix.toolchain == 'nightly' }}
  node:
    name: Node ${{ matrix.node }}
    continue-on-error: ${{ matrix.next || false }}
    strategy: {matrix: {node: [22], os: [linux], include: [{node: 25, os: linux, next: true}]}}
  gate:
    name: All green
    needs: [test, lint]
"""


@pytest.fixture
def pull(shop):
    shop.commit({"cart.py": "1"}, "totals")
    return shop.pull_request("totals")


def test_a_pull_request_job_carries_the_merge_that_it_tested_and_that_merges_base(shop, pull, fetch):
    base = shop.commit({"other.py": "1"})
    run = shop.run(Job(), pull=pull)
    shop.commit({"later.py": "1"})
    pull.test_merge(shop.tick())
    job = fetch(run)["test", 1].bundle.job
    assert shop.git.log("-1", job.sha)[0].parents == [base, pull.head_sha]
    assert (job.head_sha, job.base_sha, job.pr, job.changed_files) == (pull.head_sha, base, 1, ("cart.py",))
    assert job.started_at - job.queued_at == timedelta(seconds=5)


def test_a_forks_job_finds_its_pull_request_without_a_log_and_after_a_later_push(shop, fetch):
    base = shop.git.resolve("main")
    head = shop.commit({"cart.py": "1"}, "main", fork="bob")
    run = shop.run(Job(), pull=shop.pull_request("main", fork="bob"))
    shop.commit({"cart.py": "2"}, "main", fork="bob")
    run.expire()
    bundle = fetch(run)["test", 1].bundle
    assert (bundle.job.branch, bundle.job.from_fork, bundle.job.pr) == ("bob:main", True, 1)
    assert (bundle.log, bundle.job.sha, bundle.job.base_sha) == (LogState.EXPIRED, head, base)


def test_a_merge_queue_job_belongs_to_its_pull_request(shop, fetch):
    base = shop.git.resolve("main")
    branch = f"gh-readonly-queue/main/pr-12-{base}"
    shop.commit({"cart.py": "1"}, branch)
    job = fetch(shop.run(Job(), branch=branch, event="merge_group"))["test", 1].bundle.job
    assert (job.pr, job.base_sha, job.changed_files) == (12, base, ("cart.py",))


def checkout_log(name, sha, *lines, form="%H\n{}"):
    return "\n".join(
        [f"Syncing repository: {name}", *lines, f"[command]git log -1 --format={form.format(sha)}", ""]
    )


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (checkout_log("acme/shop", HEAD, form="'%H'\r\n2025-01-01T00:00:00.0000000Z '{}'"), Checkout(HEAD)),
        (checkout_log("acme/tools", OTHER) + checkout_log("acme/old-name", HEAD), Checkout(HEAD)),
        (checkout_log("acme/tools", OTHER) + checkout_log("Acme/Shop", BASE), Checkout(BASE)),
        (checkout_log("acme/tools", OTHER), None),
        (
            checkout_log("acme/shop", HEAD) + f"HEAD is now at aaaaaaa Merge {HEAD} into {BASE}",
            Checkout(HEAD),
        ),
        (
            checkout_log(
                "acme/shop",
                MERGE,
                "refs/remotes/pull/7/merge",
                f"HEAD is now at ccccccc Merge {HEAD} into {BASE}",
            ),
            Checkout(MERGE, BASE, 7),
        ),
    ],
)
def test_the_checkout_that_counts_is_this_repositorys(log, expected):
    assert find_checkout(io.BytesIO(log.encode()), "acme/shop", HEAD) == expected


def test_a_job_with_no_log_keeps_what_github_says_of_it(github, shop, fetch):
    lost = Job("lost", "failure", None, annotations=["The hosted runner lost communication with the server."])
    jobs = fetch(shop.run(lost, Job("skipped", "skipped")))
    bundle = jobs["lost", 1].bundle
    assert (bundle.log, bundle.annotations[0].file, bundle.steps[-1].conclusion) == (
        LogState.NONE,
        None,
        "cancelled",
    )
    assert jobs["lost", 1].complete
    assert github.count("/logs") == 1


def test_a_log_that_is_not_written_yet_is_asked_for_again(shop, fetch):
    assert not fetch(shop.run(Job(output=None), at=ago(seconds=70)))["test", 1].complete


def test_a_job_cancelled_for_its_time_limit_timed_out(shop, fetch):
    job = Job(
        conclusion="cancelled", annotations=["The job has exceeded the maximum execution time of 10m0s"]
    )
    assert fetch(shop.run(job))["test", 1].bundle.job.conclusion == Conclusion.TIMED_OUT


@pytest.mark.parametrize(("status", "complete"), [(403, True), (404, True), (500, False)])
def test_a_job_still_comes_when_every_secondary_endpoint_fails(github, shop, pull, fetch, status, complete):
    run = shop.run(Job(conclusion="failure"), pull=pull)
    github.fail("annotations|artifacts|contents|compare|pulls", status)
    fetched = fetch(run)["test", 1]
    assert (fetched.bundle.job.sha, fetched.complete) == (run.tested_sha, complete)
    assert [gap.partition(":")[0] for gap in fetched.gaps[:3]] == [
        "changed files",
        "annotations",
        "artifacts",
    ]


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("lint", True),
        ("lint / called", True),
        ("lint-docs", False),
        ("test (3.14, true)", True),
        ("test (3.10, false)", False),
        ("Rust nightly on linux", True),
        ("Rust stable on linux", False),
        ("Node 25", True),
        ("Node 22", False),
        ("unknown", False),
    ],
)
def test_the_workflow_file_says_which_jobs_may_fail(name, allowed):
    assert WorkflowFile.parse(WORKFLOW.encode()).allows_failure(name) == allowed


@pytest.mark.parametrize(
    "text", [b"", b"jobs: [", b"jobs: 3", b"\xff\x00", b"[" * 5000, b"jobs: {lint: &a [*a]}"]
)
def test_a_broken_workflow_file_allows_nothing(text):
    assert not WorkflowFile.parse(text).allows_failure("lint")


def test_a_failed_job_knows_whether_it_may_fail_and_what_it_waited_for(shop, fetch):
    shop.commit({".github/workflows/ci.yml": WORKFLOW})
    jobs = fetch(
        shop.run(*(Job(name, "failure") for name in ("lint", "test (3.10, false)", "Node 22", "All green")))
    )
    assert [name for (name, _), each in jobs.items() if each.bundle.job.allowed_to_fail] == ["lint"]
    assert jobs["All green", 1].needs == ("lint", "test (3.10, false)")


def test_a_failure_in_a_green_run_was_allowed_unless_it_was_rerun(shop, fetch):
    run = shop.run(Job("lint", "failure"), Job("test", "failure"), conclusion="success").rerun(Job("test"))
    assert [key for key, each in fetch(run).items() if each.bundle.job.allowed_to_fail] == [("lint", 1)]
