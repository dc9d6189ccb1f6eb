"""GitHub as a code host."""

import base64
from contextlib import suppress
from datetime import datetime
from itertools import islice
from urllib.parse import quote, urlsplit

from regreen.errors import RegreenError
from regreen.providers.errors import Refused
from regreen.providers.github.client import PAGE_SIZE, Client
from regreen.providers.github.parsing import (
    parse_alert,
    parse_change,
    parse_commit,
    parse_files,
    parse_pull_request,
    timestamp,
)
from regreen.providers.payload import Payload
from regreen.records.alerts import Alert
from regreen.records.history import Commit, RepositoryInfo
from regreen.records.runs import FileChange, PullRequest, Run

_MAX_FILE_PAGES = 3


class GitHub:
    def __init__(self, client: Client, path: str) -> None:
        self._client = client
        self.path = path
        self._info: RepositoryInfo | None = None

    @property
    def root(self) -> str:
        return f"/repos/{self.path}"

    def repository(self) -> RepositoryInfo:
        if self._info is None:
            self._info = self._describe()
            # After a rename, the old path costs a redirect at every request.
            self.path = self._info.path
        return self._info

    def commits_between(self, branch: str, since: datetime, until: datetime) -> list[str]:
        shas = []
        span = {"since": timestamp(since), "until": timestamp(until)}
        for page in self._client.pages(f"{self.root}/commits", sha=branch, **span):
            dated = [(each["sha"].text, each["commit"]["committer"]["date"].time or since) for each in page]
            shas += [sha for sha, date in dated if sha and since <= date <= until]
            if all(date < since for _, date in dated):
                break
        return shas

    def commit(self, sha: str) -> Commit:
        return parse_commit(sha, self._commit_pages(sha))

    def ancestors(self, sha: str) -> list[Commit]:
        listed = self._client.get(f"{self.root}/commits", sha=sha, per_page=PAGE_SIZE)
        return [parse_commit(each["sha"].text, [each]) for each in listed if each["sha"]]

    def pull_request(self, number: int) -> PullRequest:
        try:
            return parse_pull_request(self._client.get(f"{self.root}/pulls/{number}"))
        except Refused as refusal:
            reason = "it was not found" if refusal.status == 404 else refusal
            raise Refused(
                f"cannot read pull request {number} of {self.path}: {reason}", refusal.status
            ) from None

    def required_checks(self, branch: str) -> frozenset[str]:
        """From branch protection and from rulesets. Unlike `/protection`, these need no admin rights."""
        names = []
        with suppress(Refused):
            checks = self._client.get(f"{self.root}/branches/{quote(branch)}")["protection"][
                "required_status_checks"
            ]
            names += [*checks["contexts"], *(check["context"] for check in checks["checks"])]
        with suppress(Refused):
            for rule in self._client.get(f"{self.root}/rules/branches/{quote(branch)}", per_page=100):
                names += [check["context"] for check in rule["parameters"]["required_status_checks"]]
        return frozenset(name.text for name in names)

    def pull_request_of(self, run: Run) -> PullRequest | None:
        """A run links none when it comes from a fork, or once its pull request is closed."""
        if run.pull_requests:
            return max(run.pull_requests, key=lambda pull: pull.head_sha == run.head_sha)
        head = run.branch if run.from_fork else f"{self.path.partition('/')[0]}:{run.branch}"
        for_head = []
        for pull in self._client.get(f"{self.root}/pulls", head=head, state="all", per_page=100):
            if pull["head"]["sha"].text == run.head_sha:
                return parse_pull_request(pull)
            # Later pushes moved its head, but it is the one that was open from that branch at the time.
            opened, closed = pull["created_at"].time, pull["closed_at"].time
            was_open = opened and opened <= run.created_at <= (closed or run.created_at)
            if was_open and pull["head"]["label"].text.lower() == head.lower():
                for_head.append(parse_pull_request(pull))
        return for_head[0] if len(for_head) == 1 else None

    def compare(self, base: str, head: str) -> tuple[str, tuple[str, ...]]:
        """The merge base, and the files that `head` changes since then: the first 300."""
        comparison = self._comparison(base, head)
        return comparison["merge_base_commit"]["sha"].text, parse_files([comparison])

    def branch_head(self, branch: str) -> str | None:
        try:
            found = self._client.get(f"{self.root}/branches/{quote(branch)}")
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None
        # The old name of a renamed branch redirects to the new one.
        return found["commit"]["sha"].text if found["name"].text == branch else None

    def pull_request_files(self, number: int) -> list[FileChange]:
        pages = islice(self._client.pages(f"{self.root}/pulls/{number}/files"), _MAX_FILE_PAGES)
        return [parse_change(each) for page in pages for each in page]

    def diff(self, head: str, base: str | None = None) -> list[FileChange]:
        pages = [self._comparison(base, head)] if base else self._commit_pages(head)
        return [parse_change(each) for page in pages for each in page["files"]]

    def file(self, path: str, ref: str) -> bytes | None:
        found = self._contents(path, ref)
        if found["encoding"].text == "none":
            raise Refused(f"{path} is larger than the 1 MB that regreen reads from GitHub", 413)
        with suppress(ValueError):
            return None if found["content"].value is None else base64.b64decode(found["content"].text)
        return None

    def folder(self, path: str, ref: str) -> list[str] | None:
        found = self._contents(path, ref)
        if not isinstance(found.value, list):
            return None
        return sorted(each["name"].text + "/" * (each["type"].text == "dir") for each in found)

    def security_alerts(self) -> list[Alert] | None:
        try:
            pages = self._client.pages(f"{self.root}/dependabot/alerts")
            return [parse_alert(each) for page in pages for each in page if each["number"]]
        except RegreenError:
            return None

    def _commit_pages(self, sha: str) -> list[Payload]:
        return list(islice(self._client.pages(f"{self.root}/commits/{_segment(sha)}"), _MAX_FILE_PAGES))

    def _comparison(self, base: str, head: str) -> Payload:
        return self._client.get(f"{self.root}/compare/{_segment(f'{base}...{head}')}", per_page=1)

    def _contents(self, path: str, ref: str) -> Payload:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        # In an address, `..` would lead out of this repository.
        if ".." in parts:
            return Payload(None)
        try:
            return self._client.get(f"{self.root}/contents/{quote('/'.join(parts))}", ref=ref)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return Payload(None)

    def _describe(self) -> RepositoryInfo:
        endpoint = self._client.endpoint
        try:
            repository = self._client.get(self.root)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            message = f"{self.path} is not found on {endpoint.host}, or the token cannot see it"
            raise Refused(message, 404) from None
        # Through a proxy it is still the same repository, but a stranger may not claim to be another host.
        host = None
        with suppress(ValueError):
            host = urlsplit(repository["html_url"].text).hostname if endpoint.configured else None
        return RepositoryInfo(
            host=host or endpoint.host,
            path=repository["full_name"].text or self.path,
            host_id=repository["id"].text or None,
            default_branch=repository["default_branch"].text or "main",
            private=repository["private"].value is not False,
        )


def _segment(ref: str) -> str:
    """One segment of an address, which even `..` stays."""
    return quote(ref, safe="") if ref.strip(".") else "%2E" * len(ref)
