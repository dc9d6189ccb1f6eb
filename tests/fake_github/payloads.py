"""The scripted state as GitHub's JSON."""

import zlib
from datetime import UTC, datetime, timedelta

from tests.fake_github.git import GitCommit
from tests.fake_github.model import Alert, Artifact, Comment, Job, Pull, Repository, Run
from tests.fake_github.openapi import complete


def time(moment: datetime | None) -> str | None:
    return moment and moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def workflow_id(run: Run) -> int:
    return zlib.crc32(run.workflow.encode())


def user(login: str) -> dict:
    return complete("simple-user", login=login, type="Bot" if login.endswith("[bot]") else "User")


def app_of(login: str) -> dict | None:
    if not login.endswith("[bot]"):
        return None
    return complete("integration", id=4242 if login == "regreen[bot]" else 15368, owner=user("acme"))


def repository(of: Repository, schema: str = "full-repository", fork: str | None = None) -> dict:
    owner, name = of.path.split("/")
    return complete(
        schema,
        id=zlib.crc32(fork.encode()) if fork else of.id,
        name=name,
        full_name=f"{fork or owner}/{name}",
        owner=user(fork or owner),
        html_url=f"{of.web_url}/{fork or owner}/{name}",
        clone_url=f"{of.git_url}/{fork or owner}/{name}.git",
        fork=bool(fork),
        private=of.private,
        default_branch="main",
    )


def run(of: Run) -> dict:
    fork = of.pull and of.pull.fork
    is_linked = of.pull and not fork and not of.pull.closed_at
    return complete(
        "workflow-run",
        id=of.id,
        name=of.run_name or of.workflow,
        display_title=of.run_name or "Change things",
        workflow_id=workflow_id(of),
        path=f".github/workflows/{of.workflow.lower()}.yml",
        event=of.event,
        head_branch=of.branch,
        head_sha=of.head_sha,
        run_attempt=len(of.attempts),
        status="completed" if of.conclusion else "in_progress",
        conclusion=of.conclusion,
        created_at=time(of.created_at),
        run_started_at=time(of.started_at),
        updated_at=time(max([of.started_at, *(job.completed_at for job in of.jobs if job.conclusion)])),
        html_url=of.url,
        actor=user(of.pull.author if of.pull else "alice"),
        repository=repository(of.repository, "minimal-repository"),
        head_repository=repository(of.repository, "minimal-repository", fork),
        pull_requests=[_linked_pull(of.pull)] if is_linked else [],
    )


def job(of: Job) -> dict:
    return complete(
        "job",
        id=of.id,
        run_id=of.run.id,
        run_attempt=of.attempt,
        name=of.name,
        workflow_name=of.run.run_name or of.run.workflow,
        head_sha=of.run.head_sha,
        head_branch=of.run.branch,
        html_url=of.url,
        status="completed" if of.conclusion else "in_progress",
        conclusion=of.conclusion,
        created_at=time(of.created_at),
        started_at=time(of.started_at),
        completed_at=time(of.completed_at) if of.conclusion else None,
        labels=["ubuntu-latest"],
        runner_name=None if of.conclusion == "skipped" else "GitHub Actions 7",
        steps=[] if of.conclusion == "skipped" else _steps(of),
    )


def artifact(of: Artifact) -> dict:
    return complete(
        "artifact",
        id=of.id,
        name=of.name,
        size_in_bytes=len(of.content),
        expired=of.expired,
        created_at=time(of.created_at),
    )


def annotation(message: str) -> dict:
    return complete("check-annotation", path=".github", annotation_level="failure", message=message)


def commit(of: GitCommit, **more) -> dict:
    person = {"name": of.author, "date": time(of.date)}
    return complete(
        "commit",
        sha=of.sha,
        parents=[{"sha": parent, "url": ""} for parent in of.parents],
        author=user(of.author),
        commit={"message": of.message, "author": person, "committer": person},
        **more,
    )


def files(changes: list[tuple[str, str, str]]) -> list[dict]:
    return [
        complete(
            "diff-entry",
            filename=path,
            status=status,
            patch=patch,
            additions=patch.count("\n+"),
            deletions=patch.count("\n-"),
        )
        for path, status, patch in changes
    ]


def entry(name: str, is_folder: bool) -> dict:
    links = {"git": None, "html": None, "self": ""}
    unread = {"path": "", "sha": "", "url": "", "git_url": None, "html_url": None, "download_url": None}
    return {"name": name, "type": "dir" if is_folder else "file", "size": 0, "_links": links, **unread}


def pull(of: Pull, schema: str = "pull-request-simple", **more) -> dict:
    owner = of.repository.path.partition("/")[0]
    ours, theirs = (repository(of.repository, "repository", fork) for fork in (None, of.fork))
    return complete(
        schema,
        number=of.number,
        html_url=of.url,
        state="closed" if of.closed_at else "open",
        title=of.title,
        body=of.body,
        draft=of.draft,
        user=user(of.author),
        created_at=time(of.created_at),
        closed_at=time(of.closed_at),
        merged_at=time(of.closed_at) if of.merged else None,
        head={
            "ref": of.branch,
            "sha": of.head_sha,
            "label": f"{of.fork or owner}:{of.branch}",
            "repo": theirs,
        },
        base={"ref": of.base, "sha": of.base_sha, "label": f"{owner}:{of.base}", "repo": ours},
        **more,
    )


def comment(of: Comment, url: str) -> dict:
    schema, page = ("issue-comment", "pull") if isinstance(of.on, int) else ("commit-comment", "commit")
    return complete(
        schema,
        id=of.id,
        body=of.body,
        user=user(of.author),
        html_url=f"{url}/{page}/{of.on}#{of.id}",
        created_at=time(of.created_at),
        updated_at=time(of.created_at + timedelta(minutes=of.edits)),
        **({"performed_via_github_app": app_of(of.author)} if page == "pull" else {}),
    )


def alert(of: Alert, number: int, url: str) -> dict:
    package = {"ecosystem": of.ecosystem, "name": of.package}
    ending = {} if of.state == "open" else {f"{of.state}_at": time(of.closed_at or of.created_at)}
    return complete(
        "dependabot-alert",
        number=number,
        state=of.state,
        html_url=f"{url}/security/dependabot/{number}",
        created_at=time(of.created_at),
        dependency={"package": package, "manifest_path": of.manifest},
        security_advisory={"ghsa_id": of.advisory, "severity": of.severity, "summary": of.summary},
        security_vulnerability={
            "package": package,
            "first_patched_version": of.fixed_version and {"identifier": of.fixed_version},
        },
        **ending,
    )


def _linked_pull(of: Pull) -> dict:
    repo = {"id": of.repository.id}
    return complete(
        "pull-request-minimal",
        number=of.number,
        head={"ref": of.branch, "sha": of.head_sha, "repo": repo},
        base={"ref": of.base, "sha": of.base_sha, "repo": repo},
    )


def _steps(of: Job) -> list[dict]:
    second = timedelta(seconds=1)
    # A runner that is lost reports neither a log nor the end of its step.
    main = None if of.output is None else of.conclusion
    steps = [
        ("Set up job", "success", of.started_at, of.started_at),
        ("Run actions/checkout@v5", "success", of.started_at, of.started_at),
        (f"Run {of.command}", main, of.started_at, of.completed_at - 2 * second),
        *(
            ("Run actions/upload-artifact@v4", "success", each.created_at - second, each.created_at)
            for each in of.uploads
        ),
    ]
    return [
        {
            "number": number,
            "name": name,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "started_at": time(start),
            "completed_at": time(end) if conclusion else None,
        }
        for number, (name, conclusion, start, end) in enumerate(steps, 1)
    ]
