"""Writing to GitHub. It only ever creates: nothing here edits, closes, merges or deletes."""

import base64
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

from regreen.errors import RegreenError
from regreen.providers.errors import NoDrafts, Refused
from regreen.providers.github.app import SOURCE, App
from regreen.providers.github.client import PAGE_SIZE, Client
from regreen.providers.github.host import GitHub
from regreen.providers.github.parsing import parse_pull_request
from regreen.providers.payload import Payload
from regreen.providers.protocol import INTERACTIVE, Remote
from regreen.providers.spool import Spool
from regreen.records.runs import PullRequest


class GitHubPublisher:
    def __init__(self, client: Client, host: GitHub, app: App | None) -> None:
        self._client, self._host, self._app = client, host, app

    def check(self) -> None:
        if self._app:
            self._app.sign()

    def is_merge_queue(self, branch: str) -> bool:
        return branch.startswith("gh-readonly-queue/")

    def remote(self) -> Remote:
        return self._remote(self._client.token())

    @contextmanager
    def remote_for_pushing(self, *, ci_configuration: bool) -> Iterator[Remote]:
        with self._token(
            {"contents": "write"} | ({"workflows": "write"} if ci_configuration else {})
        ) as token:
            yield self._remote(token)

    def pull_requests_into(self, base: str) -> list[PullRequest]:
        path = f"{self._host.root}/pulls"
        listed = [each for page in self._client.pages(path, base=base, state="open") for each in page]
        listed += self._client.get(path, base=base, state="closed", per_page=PAGE_SIZE)
        return [pull for pull in map(parse_pull_request, listed) if pull.base_branch == base]

    def open_pull_request(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> PullRequest:
        head = f"{self._host.repository().path.partition('/')[0]}:{branch}"
        for each in self._client.get(f"{self._host.root}/pulls", head=head, state="all"):
            if each["head"]["label"].text.lower() == head.lower():
                return parse_pull_request(each)
        asked = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        try:
            return parse_pull_request(
                self._post("pulls", asked, {"pull_requests": "write", "contents": "read"})
            )
        except Refused as refusal:
            if refusal.status == 422 and "draft" in str(refusal).partition(" for /")[0].lower():
                raise NoDrafts(str(refusal), refusal.status) from None
            raise

    def comment_once(self, on: int | str, key: str, body: str) -> str:
        is_pull = isinstance(on, int)
        path = f"issues/{on}/comments" if is_pull else f"commits/{quote(str(on), safe='')}/comments"
        marker = f"<!-- regreen:{key} -->\n"
        for page in self._client.pages(f"{self._host.root}/{path}"):
            for each in page:
                if each["body"].text.startswith(marker.strip()):
                    return each["html_url"].text
        needed = {"pull_requests" if is_pull else "contents": "write"}
        return self._post(path, {"body": f"{marker}\n{body}"}, needed)["html_url"].text

    def _post(self, path: str, body: object, permissions: dict[str, str]) -> Payload:
        source = SOURCE if self._app else self._client.token_source
        with (
            self._token(permissions) as token,
            closing(Client(self._client.endpoint, token, source, INTERACTIVE, Spool())) as client,
        ):
            try:
                return client.send("POST", f"{self._host.root}/{path}", body)
            except Refused as refusal:
                if refusal.status not in (403, 404):
                    raise
                needed = next(iter(permissions)).replace("_", " ")
                raise Refused(
                    f"{refusal}. The token needs write access to {needed}.", refusal.status
                ) from None
            finally:
                # What was read before the write is stale now, even if its answer was lost.
                self._client.release()

    @contextmanager
    def _token(self, permissions: dict[str, str]) -> Iterator[str]:
        if self._app is None:
            yield self._client.token()
            return
        with self._app.token(self._host.repository().path, permissions) as token:
            yield token

    def _remote(self, token: str) -> Remote:
        url = self._client.get(self._host.root)["clone_url"].text
        if url.partition("://")[0] not in ("https", urlsplit(self._client.endpoint.api_url).scheme):
            raise RegreenError(f"{self._client.endpoint.host} gives no HTTPS address for {self._host.path}")
        return Remote(url, "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode())
