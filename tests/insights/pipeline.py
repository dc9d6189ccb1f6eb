"""A repository whose jobs a test writes one line at a time."""

from datetime import timedelta

from regreen.insights.refresh import refresh
from regreen.records.history import Commit, Conclusion, LogState
from regreen.state.insights import Insights
from tests.history.samples import RED, START, bundle
from tests.support import github_log

OUTAGE = github_log(
    ("git fetch", "fatal: unable to access 'https://example.com/': Could not resolve host: example.com", 128)
)


def red(test="test_total"):
    return RED.replace("test_total", test)


class Pipeline:
    def __init__(self, history, state, repository):
        self.history, self.state, self.repository = history, state, repository
        self.store = Insights(state)
        self.now, self.jobs, self.tip, self._waiting, self._commits = START, 0, None, [], []

    def job(self, log=None, *, fails=True, minutes=5, **fields):
        self.jobs += 1
        self.now += timedelta(minutes=20)
        conclusion = Conclusion.FAILURE if log and fails else Conclusion.SUCCESS
        times = {"started_at": self.now, "completed_at": self.now + timedelta(minutes=minutes)}
        fields = {"sha": self.tip, "conclusion": conclusion, **times, **fields}
        self._waiting.append(bundle(self.jobs, log or LogState.NONE, **fields))
        return str(self.jobs)

    def commit(self, title="Change things", author="dev-1", files=("shop/other.py",)):
        sha = f"{len(self._commits) + 1:07x}".ljust(40, "a")
        self._commits.append(Commit(sha, (self.tip,) if self.tip else (), author, self.now, title, files))
        self.tip = sha
        return sha

    def land(self, log=None, *, times=1, **fields):
        about = {name: fields.pop(name) for name in ("title", "author", "files") if name in fields}
        for _ in range(times):
            self.commit(**about)
            self.job(log, **fields)
        return self.tip

    def pull(self, number, log=None, **fields):
        own = {"sha": f"{number:07x}".ljust(40, "b"), "base_sha": self.tip, "author": f"dev-{number}"}
        return self.job(log, branch=f"change-{number}", pr=number, **own | fields)

    def flake(self, number, log=RED):
        self.pull(number, log)
        self.pull(number, attempt=2)
        self.land(times=2)

    def save(self):
        self.history.add_across({self.repository: self._waiting}, {self.repository: self._commits})
        self._waiting = []

    def insights(self):
        self.save()
        refresh(self.history, self.state, self.repository)
        return self.store.list([self.repository], everything=True)

    def summary(self):
        return sorted((each.problem.kind.value, each.state.value) for each in self.insights())
