"""One process under ten jobs a second: whether it keeps up, and how soon it acknowledges and answers."""

import math
import os
import random
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from benchmarks.serving import stage
from tests.fake_github import FakeGitHub, Job, ago, logs, routes, webhooks

SECONDS, JOBS_A_SECOND, LINES = 60, 10, 2000
JOBS_A_RUN, RED_EVERY, TESTS_A_JOB = 5, 4, 200
ACK_MS, VERDICT_SECONDS, MOST_LAG_SECONDS = 50, 3, 10
_WORDS = ["cart", "order", "price", "stock", "user", "refund", "invoice", "coupon", "basket", "ledger"]


def measure(folder: Path) -> list[bool]:
    with closing(FakeGitHub(folder / "github")) as github:
        github.limit_rate(None)
        shop = github.repository()
        github.install_app(shop, checks="write")
        runs = script(shop)
        # Rendered beforehand, since the stand-in shares the cores.
        rendered = {id: logs.render_log(job) for id, job in shop.jobs.items()}
        with mock.patch.object(routes, "render_log", lambda job: rendered[job.id]):
            return _measure(folder, github, shop, runs)


def script(shop) -> list:
    """Green runs on main and on pull requests. Each red one has a pull request and a failure of its own."""
    chance, runs, shop.now = random.Random(1), [], ago(hours=70)

    def output() -> list[str]:
        names = [f"{_WORDS[line % 10]}/{_WORDS[line // 10 % 10]}_{line}" for line in range(LINES - 20)]
        built = [f"[{chance.random():.3f}s] compiled src/{name}.c -> build/{name}.o" for name in names]
        tested = [f"tests/{name}.py::test_total PASSED [ {chance.randrange(100)}%]" for name in names]
        return built[TESTS_A_JOB:] + tested[:TESTS_A_JOB]

    for number in range(SECONDS * JOBS_A_SECOND // JOBS_A_RUN):
        branch = "main" if number % RED_EVERY == 0 else f"change-{number}"
        shop.commit({f"src/part_{number}.py": "x = 1\n"}, branch)
        jobs = [Job(f"test ({shard})", output="\n".join(output())) for shard in range(JOBS_A_RUN)]
        if number % RED_EVERY == RED_EVERY - 1:
            jobs[0].conclusion = "failure"
            jobs[0].output += f"\nFAILED tests/test_part_{number}.py::test_total - assert {number} == 0"
        runs.append(shop.run(*jobs, pull=None if branch == "main" else shop.pull_request(branch)))
    shop.runs.clear()  # Each comes back when its time comes, or the backfill would find it early.
    return runs


def _measure(folder: Path, github, shop, runs: list) -> list[bool]:
    gap, plan, commented = JOBS_A_RUN / JOBS_A_SECOND, [], {}
    for number, run in enumerate(runs):
        events = [*map(webhooks.job_ended, run.jobs), webhooks.run_ended(run)]
        # GitHub also tells of each job and run as it is queued and as it starts.
        sent = [
            stage.signed(github, each, action=action)
            for action in ("completed", "queued", "in_progress")
            for each in events
        ]
        plan += [((number + place / len(sent)) * gap, *each) for place, each in enumerate(sent)]

    def note(request) -> None:
        if request.method == "POST":
            commented.setdefault(int(request.path.split("/")[-2]), time.time())

    github.intercept(r"/issues/\d+/comments$", note)
    port, log, variables = stage.free_port(), folder / "log", stage.environment(folder, github)
    server = stage.start(["serve", "--port", str(port)], variables, log)
    with server, ProcessPoolExecutor(1, get_context("spawn")) as sender:
        try:
            sender.submit(send, port, 0, []).result()
            assert stage.wait_until(lambda: "synced history" in log.read_text(), 120), log.read_text()
            began, cpu, requests = time.time() + 1, _cpu(server.pid), len(github.requests)
            sending = sender.submit(send, port, began, plan)
            for number, run in enumerate(runs):
                time.sleep(max(began + number * gap - 0.1 - time.time(), 0))
                shop.runs[run.id] = run
            answers = sending.result()
            stage.wait_until(lambda: not _unfinished(folder, "store%", "pull%"), 120)
            lag = time.time() - began - SECONDS
            cpu, requests = _cpu(server.pid) - cpu, len(github.requests) - requests - github.count("^/blob")
            _regreen(variables, "pause")
            again = [(at, *each) for at, *each in plan if at < 8]
            idle = sender.submit(send, port, time.time(), again).result()
        finally:
            server.terminate()
    jobs = len(shop.jobs)
    stored = int(_regreen(variables, "sql", "--json", "SELECT count() AS n FROM jobs").strip('{"n: }\n'))
    before = _children_cpu()
    _regreen(variables | {"REGREEN_HOME": str(folder / "other")}, "sync", shop.path)
    sync = _children_cpu() - before
    acks, idle = ([1000 * took for status, took in each if status == 202] for each in (answers, idle))
    refused = sum(status not in (200, 202) for status, _ in answers)
    waits = [
        commented.get(run.pull.number, math.inf) - began - number * gap
        for number, run in enumerate(runs)
        if run.conclusion == "failure"
    ]
    for line in stage.logged(log):
        if line["level"] != "info":
            print(line)
    return [
        stage.report(
            f"{stored} of {jobs} jobs of {LINES:,} lines, sent over {SECONDS} s, were stored {lag:.1f} s "
            f"after the last. {1000 * cpu / jobs:.0f} ms of CPU and {requests / jobs:.1f} API requests a job "
            f"(`regreen sync` of the same: {1000 * sync / jobs:.0f} ms)",
            stored == jobs and lag <= MOST_LAG_SECONDS,
        ),
        stage.report(
            f"{len(acks)} stored webhooks, of {len(answers)} with {refused} refused: acknowledged in "
            f"{_at(acks, 50):.0f} ms, P99 {_at(acks, 99):.0f} ms "
            f"(target {ACK_MS}; sent again to the paused server: {_at(idle, 50):.0f} ms)",
            _at(acks, 99) <= ACK_MS and not refused,
        ),
        stage.report(
            f"{len(waits)} failed jobs: verdict posted in {_at(waits, 50):.2f} s, P95 {_at(waits, 95):.2f} s "
            f"(target {VERDICT_SECONDS})",
            _at(waits, 95) <= VERDICT_SECONDS,
        ),
    ]


def send(port: int, began: float, plan: list) -> list[tuple[int, float]]:
    """On schedule however slow the answers are, and timed from when each was due."""

    def one(due: float, headers: dict, body: bytes) -> tuple[int, float]:
        return stage.deliver(port, headers, body), time.time() - due

    with ThreadPoolExecutor(32) as threads:
        sent = []
        for at, headers, body in plan:
            time.sleep(max(began + at - time.time(), 0))
            sent.append(threads.submit(one, began + at, headers, body))
    return [each.result() for each in sent]


def _unfinished(folder: Path, *handlers: str) -> int:
    query = "SELECT count(*) FROM tasks WHERE status IN ('waiting', 'running') AND at < ? AND handler LIKE ?"
    with closing(sqlite3.connect(folder / "home" / "state.sqlite")) as database:
        return sum(database.execute(query, (time.time() + 20, each)).fetchone()[0] for each in handlers)


def _regreen(variables: dict, *arguments: str) -> str:
    command = [sys.executable, "-m", "regreen", *arguments]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout


def _cpu(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _at(values: list[float], percentile: int) -> float:
    return sorted(values)[math.ceil(len(values) * percentile / 100) - 1]
