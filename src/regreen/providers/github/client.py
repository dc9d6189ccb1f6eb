"""A thin client for GitHub's REST API: retries, redirects, paging, and errors in plain words."""

import json
import math
import os
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from typing import Any, Literal, TypeVar, cast

import httpx2

from regreen import __version__
from regreen.errors import RegreenError
from regreen.logs.redact import redact
from regreen.providers.errors import RateLimited, Refused, Unavailable, Unreachable
from regreen.providers.github.access import Endpoint
from regreen.providers.github.quota import Quota
from regreen.providers.payload import Payload
from regreen.providers.protocol import Budget, Manners
from regreen.providers.spool import Download, Spool

T = TypeVar("T")

PAGE_SIZE = 100
_RETRY_DELAYS = (0.2, 0.6, 1.5)
_MAX_REDIRECTS = 5
_MAX_JSON_BYTES = 64 << 20


class _TryAgain(Exception):
    pass


class Line:
    """Open connections, and what is known of the rate limit. Clients that share a quota may share one."""

    def __init__(self, reserve: float) -> None:
        self.quota = Quota(reserve)
        # No API version is named: an older Enterprise Server rejects the ones that it does not know.
        self.http = httpx2.Client(
            headers={"accept": "application/vnd.github+json", "user-agent": f"regreen/{__version__}"},
            timeout=httpx2.Timeout(30, connect=5),
            verify=_certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
        )


class Client:
    def __init__(
        self,
        endpoint: Endpoint,
        token: str | Callable[[], str],
        token_source: str,
        manners: Manners,
        spool: Spool,
        line: Line | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.spool = spool
        self.budget = Budget()
        self.interactive = manners.patience > 0
        self.token: Callable[[], str] = (lambda: token) if isinstance(token, str) else token
        self.token_source = token_source
        self._patience = manners.patience
        self._line, self._is_line_shared = line or Line(manners.reserve), line is not None
        self._quota = self._line.quota
        self._api = httpx2.URL(endpoint.api_url)
        self._http = self._line.http
        self._answers: dict[object, object] = {}
        self._locks: defaultdict[object, threading.Lock] = defaultdict(threading.Lock)
        self._locks_lock = threading.Lock()

    def get(self, path: str, **query: str | int) -> Payload:
        return self._page(self._url(path, query))[0]

    def pages(self, path: str, **query: str | int) -> Iterator[Payload]:
        url = self._url(path, {"per_page": PAGE_SIZE, **query})
        seen = set()
        while url not in seen:
            seen.add(url)
            page, next_query = self._page(url)
            yield page
            # Only the query is taken from a Link header, so it cannot lead the token elsewhere.
            url = url.copy_merge_params(next_query)

    def download(self, path: str, limit: int) -> Download:
        url = self._url(path, {})
        return self.once(url, lambda: self._fetch(url, lambda body: self.spool.add(body.iter_bytes(), limit)))

    def send(self, method: Literal["POST", "PATCH", "DELETE"], path: str, body: object = None) -> Payload:
        """Sent once and never redirected: an answer that is lost may be that of a request that worked."""
        url = self._url(path, {})
        self.budget.spend()
        request = self._http.build_request(
            method, url, json=body, headers={"authorization": f"Bearer {self.token()}"}
        )
        try:
            with closing(self._http.send(request, stream=True)) as response:
                if not self._accept(url, response):
                    raise RegreenError("GitHub's rate limit is reached. Try again later.")
                return Payload(_json(response, _MAX_JSON_BYTES))
        except (httpx2.HTTPError, _TryAgain) as error:
            reason = self._safe(str(error)) or type(error).__name__
            raise Unavailable(f"GitHub did not confirm it ({reason}).") from None

    def once(self, key: object, work: Callable[[], T]) -> T:
        """Do `work` once until `release`, however many threads ask. A refusal is an answer too."""
        with self._locks_lock:
            lock = self._locks[key]
        with lock:
            if key not in self._answers:
                try:
                    self._answers[key] = work()
                except Refused as refusal:
                    self._answers[key] = refusal
            answer = self._answers[key]
        if isinstance(answer, Refused):
            raise answer
        return cast(T, answer)

    def release(self) -> None:
        self._answers.clear()
        self._locks.clear()
        self.spool.clear()

    def close(self) -> None:
        self.release()
        if not self._is_line_shared:
            self._http.close()

    def _url(self, path: str, query: dict[str, str | int]) -> httpx2.URL:
        return httpx2.URL(self.endpoint.api_url + path, params=query or None)

    def _page(self, url: httpx2.URL) -> tuple[Payload, httpx2.QueryParams]:
        def read(response: httpx2.Response) -> tuple[Payload, httpx2.QueryParams]:
            value = _json(response, _MAX_JSON_BYTES)
            if not isinstance(value, dict | list):
                raise _TryAgain("its answer is not JSON. Is that the address of a GitHub API?")
            link = response.links.get("next", {}).get("url", "")
            return Payload(value), httpx2.QueryParams(link.partition("?")[2])

        return self.once(url, lambda: self._fetch(url, read))

    def _fetch(self, url: httpx2.URL, read: Callable[[httpx2.Response], T]) -> T:
        delays = iter(_RETRY_DELAYS)
        patience = self._patience
        while True:
            if wait := self._quota.take():
                if wait > patience:
                    raise RateLimited(f"GitHub's rate limit is reached. Try again in {_about(wait)}.", wait)
                patience -= wait
                time.sleep(wait)
                continue
            try:
                with closing(self._follow(url)) as response:
                    if self._accept(url, response):
                        return read(response)
            except (httpx2.HTTPError, httpx2.InvalidURL, _TryAgain) as error:
                if (delay := next(delays, None)) is None:
                    raise self._give_up(url, error) from None
                time.sleep(delay)
            finally:
                self._quota.give_back()

    def _follow(self, url: httpx2.URL) -> httpx2.Response:
        headers = {"authorization": f"Bearer {self.token()}"}
        for _ in range(_MAX_REDIRECTS):
            self.budget.spend()
            response = self._http.send(self._http.build_request("GET", url, headers=headers), stream=True)
            if not response.has_redirect_location:
                return response
            with closing(response):
                _json(response, 1 << 16)  # Reading to the end keeps the connection for the next request.
            self._quota.observe(response.status_code, response.headers)
            url = url.join(response.headers["location"])
            # A renamed repository is a 301 within the API. A 302 leads to storage, even on the same host.
            if response.status_code == 302 or (url.scheme, url.netloc) != (
                self._api.scheme,
                self._api.netloc,
            ):
                headers = {}
        raise _TryAgain("it redirects in circles")

    def _accept(self, url: httpx2.URL, response: httpx2.Response) -> bool:
        """True for an answer to read, False for a rate limit. Anything else is raised."""
        status = response.status_code
        body = Payload(None if response.is_success else _json(response, 1 << 16))
        message = ": ".join(filter(None, (each["message"].text for each in (body, *body["errors"]))))
        if self._quota.observe(status, response.headers, message):
            return False
        if response.is_success:
            return True
        said = self._safe(f"{status} {message or response.reason_phrase}")
        from_storage = "authorization" not in response.request.headers
        # Storage refuses a signed address after a minute, and a new request brings a new one.
        if status >= 500 or status == 408 or (from_storage and status in (401, 403)):
            raise _TryAgain(said)
        if status == 401:
            raise RegreenError(
                f"{self.endpoint.host} rejected the token from {self.token_source} ({said}). "
                "It may have expired or been revoked."
            )
        raise Refused(f"GitHub answered {said} for {url.path}", status)

    def _give_up(self, url: httpx2.URL, error: Exception) -> Unavailable:
        reason = self._safe(str(error)) or type(error).__name__
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            host = error.request.url.netloc.decode()
            kind = Unreachable if host == self._api.netloc.decode() else Unavailable
            return kind(f"cannot reach {host}: {reason}")
        return Unavailable(f"{self._api.netloc.decode()} keeps failing for {url.path}: {reason}")

    def _safe(self, text: str) -> str:
        printable = "".join(each if each.isprintable() else " " for each in text[:2000])
        token = self.token()
        return redact(printable.replace(token, "***") if len(token) > 3 else printable)[:300]


@cache
def _certificates(*_sources: str | None) -> ssl.SSLContext:
    """Loading them takes longer than a request, and each token has a client of its own."""
    return httpx2.create_ssl_context()


def _json(response: httpx2.Response, limit: int) -> Any:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            return None
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _about(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 120 else f"{math.ceil(seconds / 60)} minutes"
