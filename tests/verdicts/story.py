"""Builds the facts of a short history, one job an hour."""

from datetime import UTC, datetime, timedelta
from itertools import count

from regreen.logs.signatures import sign
from regreen.records.facts import Execution, Facts
from regreen.records.failures import Category, Failure
from regreen.records.history import Commit, Conclusion, Job
from regreen.verdicts.judge import judge


def failure(
    message="assert 140 == 100", test="tests/test_cart.py::test_total", category=Category.TEST, **more
):
    return Failure(message, category, sign(message, test, generic=more.pop("generic", False)), test, **more)


class Story:
    def __init__(self, green_commits=3):
        self.executions, self.commits, self.mainline = [], {}, {}
        self.versions, self.attempts = {}, {}
        self.installs = {("pypi", "left-pad"): "1.0"}
        self.tip = None
        self.now = datetime(2026, 3, 1, tzinfo=UTC)
        self._ids = count(1)
        self.green(green_commits)

    def green(self, commits):
        for _ in range(commits):
            self.push()

    def commit(self, files=(), author=None, message=""):
        number = next(self._ids)
        sha, parents = f"{number:07x}".ljust(40, "c"), (self.tip,) if self.tip else ()
        self.commits[sha] = Commit(
            sha, parents, author or f"dev-{number}", self.now, message, files or (f"f{number}.py",)
        )
        self.tip = sha
        return sha

    def push(self, *failures, name="test", **commit):
        sha = self.commit(**commit)
        self.mainline[sha] = self.now
        return self.run(failures, sha=sha, branch="main", name=name)

    def pull(self, *failures, base=None, pr=None, author=None, files=(), name="test", **fields):
        number = next(self._ids)
        pr = pr or number
        return self.run(
            failures,
            sha=f"{number:07x}".ljust(40, "b"),
            branch=f"topic-{pr}",
            pr=pr,
            base_sha=base or self.tip,
            author=author or f"dev-{pr}",
            changed_files=files or (f"f{pr}.py",),
            name=name,
            **fields,
        )

    def retry(self, earlier, *failures):
        kept = ("sha", "branch", "pr", "base_sha", "author", "changed_files", "name", "run_id")
        return self.run(
            failures, attempt=earlier.job.attempt + 1, **{key: getattr(earlier.job, key) for key in kept}
        )

    def run(self, failures, **fields):
        job_id = str(next(self._ids))
        job = Job(
            system="import",
            job_id=job_id,
            workflow="CI",
            conclusion=Conclusion.FAILURE if failures else Conclusion.SUCCESS,
            started_at=self.now,
            completed_at=self.now + timedelta(minutes=5),
            **{"run_id": job_id, **fields},
        )
        self.now += timedelta(minutes=30)
        self.versions[job_id] = dict(self.installs)
        self.executions.append(Execution(job, tuple(failures)))
        return self.executions[-1]

    @property
    def facts(self):
        return Facts(
            "main",
            self.executions,
            (),
            self.commits,
            self.mainline,
            attempts=lambda _: self.attempts,
            installed=lambda _: self.versions,
            passed_step=lambda _: (),
        )

    def verdict(self, execution):
        return judge(execution, self.facts)

    def kind(self, execution):
        return self.verdict(execution).kind
