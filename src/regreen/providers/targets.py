"""From what a person names, or the checkout that they stand in, to a connected project."""

import os
import re
import subprocess
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from regreen.errors import RegreenError
from regreen.providers.github import urls
from regreen.providers.protocol import Manners, Project, Target
from regreen.providers.spool import Spool

if TYPE_CHECKING:
    from regreen.providers.github.app import App
    from regreen.providers.github.client import Line

_PATH = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)
_REMOTE = re.compile(
    r"(?:https?://(?:[^/]*@)?(?P<web>[^/]+)/|\w[\w+]*://(?:[^/]*@)?(?P<ssh>[^/:]+)(?::\d+)?/|(?:[^/]*@)?(?P<scp>[^/:]+):/?)"
    r"(?P<path>.+?)(?:\.git)?/?"
)


def parse_target(text: str) -> Target:
    """`OWNER/REPO`, or the address of a repository, a run, a job or a pull request."""
    try:
        target = urls.parse_url(text.strip()) if "://" in text else Target(text.strip())
    except ValueError:
        target = None
    if target and _PATH.fullmatch(target.path):
        return target
    if "://" in text:
        raise RegreenError(
            "not the address of a GitHub run, job or pull request, "
            "such as https://github.com/OWNER/REPO/actions/runs/123"
        )
    raise RegreenError("name the repository as OWNER/REPO, or by its address")


def can_connect(system: str) -> bool:
    from regreen.providers.github.parsing import SYSTEM

    return system == SYSTEM


@dataclass(frozen=True, slots=True)
class Shared:
    """What a long-lived process keeps from one project to the next."""

    line: "Line"
    token: tuple[str, str] | None = field(repr=False)
    """With its source. None when the App mints them."""
    app: "App | None"


def connect(
    target: Target, manners: Manners, scratch: Path | None = None, shared: Shared | None = None
) -> Project:
    """Makes no request. Downloads take room in `scratch`, or else in the temporary folder."""
    from regreen.providers.github.access import NoToken, find_endpoint, find_token
    from regreen.providers.github.actions import Actions
    from regreen.providers.github.app import SOURCE, App, ReadingToken
    from regreen.providers.github.client import Client
    from regreen.providers.github.host import GitHub
    from regreen.providers.github.polling import poll
    from regreen.providers.github.publishing import GitHubPublisher
    from regreen.providers.github.reviewing import GitHubReviews

    endpoint = find_endpoint(target.host, os.environ)
    app = shared.app if shared else App.find(endpoint, os.environ)
    line = shared.line if shared else None
    opened = ExitStack()
    try:
        found = shared.token if shared else find_token(endpoint, os.environ)
    except NoToken:
        if app is None:
            raise
        found = None
    if found:
        client = Client(endpoint, *found, manners, Spool(scratch), line)
    else:
        assert app is not None
        token = opened.enter_context(closing(ReadingToken(app, target.path)))
        client = Client(endpoint, token, SOURCE, manners, Spool(scratch), line)
    opened.callback(client.close)
    host = GitHub(client, target.path)
    address = f"{endpoint.api_url} {target.path.lower()}"
    publisher = GitHubPublisher(client, host, app)

    def writer(*permissions: str) -> Client:
        """With an App, its token is minted at the first request, and may write only these."""
        token, source = client.token, client.token_source
        if app:
            lease = ReadingToken(app, host.path, dict.fromkeys(permissions, "write"))
            token, source = opened.enter_context(closing(lease)), SOURCE
        return opened.enter_context(closing(Client(endpoint, token, source, manners, Spool(scratch))))

    ci = Actions(client, host, lambda: writer("actions") if client.token_source == SOURCE else client)
    reviews = GitHubReviews(client, host, app, lambda: writer("pull_requests", "checks"))
    news = partial(poll, client, host, ci)
    return Project(ci, host, address, client.release, opened.close, client.budget, publisher, reviews, news)


def invocation() -> tuple[Target, Path | None]:
    """Inside a CI job: its repository, with the run whose end started it, and the file for its summary."""
    from regreen.providers.github.invocation import read_invocation

    path, run_id, summary = read_invocation(os.environ)
    return replace(parse_target(path), run_id=run_id), summary


def current_checkout() -> Target | None:
    """None outside a checkout, or when no remote is on a code host."""
    branch = _git("symbolic-ref", "--quiet", "--short", "HEAD")
    remotes = {name: target for name in _git("remote").split() if (target := _remote(name))}
    tracked = _git("config", f"branch.{branch}.remote")
    # In a clone of a fork, pull requests run in the repository that it was forked from.
    home = next(
        (remotes[name] for name in ("upstream", "origin", tracked, *remotes) if name in remotes), None
    )
    if home is None:
        return None
    pushed_to = remotes.get(_git("config", f"branch.{branch}.pushRemote") or tracked or "origin", home)
    if branch and pushed_to.path != home.path:
        branch = f"{pushed_to.path.partition('/')[0]}:{branch}"
    return replace(home, branch=branch or None)


def parse_remote(url: str) -> Target | None:
    match = _REMOTE.fullmatch(url)
    if not match or not _PATH.fullmatch(match["path"]):
        return None
    host = match["web"] or match["ssh"] or match["scp"]
    # People with two accounts give the host an ssh alias, such as `github.com-work`.
    return Target(match["path"], re.sub(r"^(?:ssh\.)?(github\.com)(?:-[\w-]+)?$", r"\1", host))


def _remote(name: str) -> Target | None:
    return parse_remote(_git("config", f"remote.{name}.url")) or parse_remote(_git("remote", "get-url", name))


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return ""
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else ""
