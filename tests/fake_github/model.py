"""What tests script: repositories, pull requests, runs and jobs."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.fake_github.git import Git


def ago(**span: float) -> datetime:
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**span)


def zipped(files: dict[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@dataclass
class Job:
    name: str = "test"
    conclusion: str | None = "success"
    """None while it runs."""
    output: str | None = "ok"
    """What its main step prints. None for a job that leaves no log."""
    command: str = "make test"
    annotations: list[str] = field(default_factory=list)
    artifacts: dict[str, dict[str, str | bytes] | bytes] = field(default_factory=dict)
    """By name: the files in it, or the bytes of the archive."""
    prints_artifact_ids: bool = True
    delay: int = 5
    seconds: int = 60
    log_expired: bool = False
    # The rest is filled in by its run.
    id: int = 0
    attempt: int = 1
    created_at: datetime | None = None
    started_at: datetime | None = None
    uploads: list["Artifact"] = field(default_factory=list)
    run: "Run | None" = field(default=None, repr=False)

    @property
    def completed_at(self) -> datetime:
        return self.started_at + timedelta(seconds=self.seconds)

    @property
    def url(self) -> str:
        return f"{self.run.url}/job/{self.id}"


@dataclass
class Artifact:
    id: int
    name: str
    content: bytes
    created_at: datetime
    expired: bool = False


@dataclass
class Alert:
    package: str = "requests"
    severity: str = "high"
    state: str = "open"
    advisory: str = "GHSA-2222-3333-4444"
    summary: str = "Leaks a header on redirects"
    ecosystem: str = "pip"
    manifest: str = "requirements.txt"
    fixed_version: str | None = "2.31.0"
    created_at: datetime = field(default_factory=lambda: ago(days=2))
    closed_at: datetime | None = None


@dataclass
class Comment:
    id: int
    on: int | str
    """A pull request's number, or a commit."""
    author: str
    body: str
    edits: int = 0
    created_at: datetime = field(default_factory=ago, kw_only=True)
    reactions: list[tuple[str, str]] = field(default_factory=list)
    """Who, and which."""


@dataclass
class CheckRun:
    id: int
    sha: str
    author: str
    fields: dict = field(default_factory=dict)
    annotations: list[dict] = field(default_factory=list)


@dataclass
class Pull:
    repository: "Repository" = field(repr=False)
    number: int
    branch: str
    base: str
    fork: str | None
    author: str
    created_at: datetime
    base_sha: str = ""
    closed_at: datetime | None = None
    merged: bool = False
    title: str = "Change things"
    body: str | None = None
    draft: bool = False

    @property
    def head_sha(self) -> str:
        return self.repository.git.resolve(_ref(self.branch, self.fork))

    @property
    def url(self) -> str:
        return f"{self.repository.url}/pull/{self.number}"

    def test_merge(self, at: datetime) -> str | None:
        """Move `refs/pull/N/merge` to a merge of today's head into today's base. None for a conflict."""
        git = self.repository.git
        head, self.base_sha = self.head_sha, git.resolve(self.base)
        message = f"Merge {head} into {self.base_sha}"
        return git.merge(f"refs/pull/{self.number}/merge", self.base_sha, head, message, at)

    def merge(self, at: datetime | None = None) -> str:
        git = self.repository.git
        self.closed_at, self.merged = at or self.repository.tick(), True
        message = f"Merge pull request #{self.number}"
        return git.merge(_ref(self.base), git.resolve(self.base), self.head_sha, message, self.closed_at)


@dataclass
class Run:
    repository: "Repository" = field(repr=False)
    id: int
    workflow: str
    event: str
    branch: str
    head_sha: str
    tested_sha: str
    created_at: datetime
    pull: Pull | None = None
    base_sha: str | None = None
    forced_conclusion: str | None = None
    run_name: str | None = None
    attempts: list[list[Job]] = field(default_factory=list)
    started_at: datetime | None = None

    @property
    def url(self) -> str:
        return f"{self.repository.url}/actions/runs/{self.id}"

    @property
    def jobs(self) -> list[Job]:
        return self.attempts[-1]

    @property
    def artifacts(self) -> list[Artifact]:
        return list(
            {each.id: each for jobs in self.attempts for job in jobs for each in job.uploads}.values()
        )

    @property
    def conclusion(self) -> str | None:
        found = {job.conclusion for job in self.jobs}
        worst = next(
            (each for each in (None, "failure", "timed_out", "cancelled") if each in found), "success"
        )
        return self.forced_conclusion or worst

    def job(self, name: str) -> Job:
        return next(job for job in self.jobs if job.name == name)

    def rerun(self, *jobs: Job, at: datetime | None = None) -> "Run":
        """Repeat these jobs. The others appear in the new attempt too, with new ids and their old times."""
        repeated = {job.name for job in jobs}
        carried = [job for job in self.jobs if job.name not in repeated]
        self.start(jobs, at or self.repository.tick())
        for job in carried:
            self._add(job, created_at=self.started_at)
        return self

    def start(self, jobs: tuple[Job, ...], at: datetime) -> None:
        self.started_at = at
        self.attempts.append([])
        for script in jobs:
            job = self._add(
                script, created_at=at, started_at=at + timedelta(seconds=script.delay), uploads=[]
            )
            for name, files in job.artifacts.items():
                content = files if isinstance(files, bytes) else zipped(files)
                uploaded_at = job.completed_at - timedelta(seconds=1)
                job.uploads.append(Artifact(next(self.repository.ids), name, content, uploaded_at))

    def finish(self) -> None:
        """The jobs that are running pass."""
        for job in self.jobs:
            job.conclusion = job.conclusion or "success"

    def expire(self) -> None:
        for job in itertools.chain(*self.attempts):
            job.log_expired = True
        for artifact in self.artifacts:
            artifact.expired = True

    def _add(self, script: Job, **fields) -> Job:
        job = replace(script, id=next(self.repository.ids), attempt=len(self.attempts), run=self, **fields)
        self.jobs.append(job)
        self.repository.jobs[job.id] = job
        return job


class Repository:
    """What is scripted without a time happens ten minutes after the last thing, from three days ago on."""

    def __init__(self, path: str, folder: Path, ids: Iterator[int], web_url: str, git_url: str) -> None:
        self.id = next(ids)
        self.ids = ids
        self.path = path
        self.former_paths: list[str] = []
        self.private = True
        self.web_url = web_url
        self.git_url = git_url
        self.git = Git(folder / str(self.id))
        self.now = ago(days=3)
        self.runs: dict[int, Run] = {}
        self.jobs: dict[int, Job] = {}
        self.pulls: dict[int, Pull] = {}
        self.comments: list[Comment] = []
        self.checks: dict[int, CheckRun] = {}
        self.roles = {"alice": "write"}
        self.allows_drafts = True
        self.protected_branches: list[str] = []
        self.alerts: list[Alert] | None = None
        """None while Dependabot is turned off."""
        self.protected_checks: list[str] = []
        self.ruleset_checks: list[str] = []
        self.commit({"README.md": "A shop.\n"}, at=ago(days=400))

    @property
    def url(self) -> str:
        return f"{self.web_url}/{self.path}"

    def tick(self) -> datetime:
        self.now += timedelta(minutes=10)
        return self.now

    def rename(self, path: str) -> None:
        self.former_paths.append(self.path)
        self.path = path

    def commit(
        self,
        files: dict[str, str],
        branch: str = "main",
        *,
        fork: str | None = None,
        message: str = "Change things",
        author: str = "alice",
        at: datetime | None = None,
    ) -> str:
        """A new branch starts from `main`. `fork` names the owner of the fork that holds the branch."""
        parent = self.git.resolve(_ref(branch, fork)) or self.git.resolve("main")
        return self.git.commit(_ref(branch, fork), parent, files, message, author, at or self.tick())

    def pull_request(self, branch: str, *, base: str = "main", fork: str | None = None) -> Pull:
        number = len(self.pulls) + 1
        self.pulls[number] = Pull(
            self, number, branch, base, fork, fork or "alice", self.tick(), self.git.resolve(base)
        )
        return self.pulls[number]

    def run(
        self,
        *jobs: Job,
        workflow: str = "CI",
        branch: str = "main",
        sha: str | None = None,
        pull: Pull | None = None,
        event: str | None = None,
        conclusion: str | None = None,
        at: datetime | None = None,
    ) -> Run:
        """Its conclusion follows from its jobs unless given. `CI` lives in `.github/workflows/ci.yml`."""
        at = at or self.tick()
        head = pull.head_sha if pull else sha or self.git.resolve(branch)
        tested = pull.test_merge(at) if pull else head
        assert tested, "GitHub starts no run for a pull request with conflicts"
        event = event or ("pull_request" if pull else "push")
        run = Run(
            self, next(self.ids), workflow, event, pull.branch if pull else branch, head, tested, at, pull
        )
        run.base_sha, run.forced_conclusion = pull and pull.base_sha, conclusion
        run.start(jobs, at)
        self.runs[run.id] = run
        return run


def _ref(branch: str, fork: str | None = None) -> str:
    return f"refs/forks/{fork}/{branch}" if fork else f"refs/heads/{branch}"
