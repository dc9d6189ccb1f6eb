"""Finds by asking what webhooks would have told, under the same keys."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from regreen.providers.errors import Refused
from regreen.providers.github import webhooks
from regreen.providers.github.actions import Actions
from regreen.providers.github.client import PAGE_SIZE, Client
from regreen.providers.github.host import GitHub
from regreen.providers.github.parsing import parse_pull_request, timestamp
from regreen.providers.payload import Payload
from regreen.records.history import Conclusion
from regreen.records.runs import Run
from regreen.records.tasks import Event

# What is older is no longer news, and the queue would no longer know it for a duplicate.
_NEWS_SECONDS = 3 * 86_400
_OVERLAP_SECONDS = 120
_MOST_RUNS_LOOKED_INTO = 10
_PULLS_A_PAGE = 30
_ON_PULL = re.compile(r"/pull/([1-9]\d{0,8})#[^/]*$")


def poll(
    client: Client, host: GitHub, ci: Actions, since: float, memory: dict[str, Any] | None
) -> tuple[list[Event], dict[str, Any]]:
    look = _Look(client, host, ci, since, memory)
    return look.events(), look.seen


class _Look:
    def __init__(
        self, client: Client, host: GitHub, ci: Actions, since: float, memory: dict[str, Any] | None
    ) -> None:
        self._client, self._host, self._ci = client, host, ci
        self._memory = memory or {}
        self._since = max(int(since), time.time() - _NEWS_SECONDS)
        self._last = max(self._since, self._memory.get("at", 0) - _OVERLAP_SECONDS)
        self.seen: dict[str, Any] = {"at": time.time()}

    def events(self) -> list[Event]:
        found = list(self._runs())
        for look in (self._pulls, self._comments):
            with suppress(Refused):  # A token that may read only Actions still gets its verdicts.
                found += look()
        return [Event(kind, key, data=data) for kind, key, data in found]

    def _runs(self) -> webhooks.Found:
        before: dict[str, int] = self._memory.get("runs", {})
        newest = self._ci.recent_runs()
        edge = newest[-1].created_at.timestamp() if len(newest) >= PAGE_SIZE else 0
        runs = {run.id: run for run in (*self._between(self._last, edge), *newest)}
        for run_id in (each for each, attempt in before.items() if not attempt and each not in runs):
            with suppress(Refused):
                runs[run_id] = self._ci.run(run_id)
        oldest = time.time() - _NEWS_SECONDS
        floor = max(oldest, self._memory.get("edge", self._since))
        going = []
        self.seen |= {"edge": edge, "runs": {}}
        for run in runs.values():
            if run.conclusion is not None:
                self.seen["runs"][run.id] = run.attempt
                is_new = run.created_at.timestamp() >= floor
                if before[run.id] != run.attempt if run.id in before else is_new:
                    yield webhooks.ended(run)
            elif run.id in before or run.created_at.timestamp() >= oldest:
                self.seen["runs"][run.id] = 0
                going.append(run)
        for run in going[:_MOST_RUNS_LOOKED_INTO]:
            for job in (each.job for each in self._ci.jobs(run)):
                if (
                    job.conclusion in (Conclusion.FAILURE, Conclusion.TIMED_OUT)
                    and job.attempt == run.attempt
                ):
                    yield webhooks.failed(job.job_id, run.id)

    def _between(self, since: float, until: float) -> Iterator[Run]:
        while since <= until:
            listing = self._ci.runs_between(_moment(since), _moment(until))
            yield from listing.runs
            until = listing.since.timestamp() - 1

    def _pulls(self) -> webhooks.Found:
        before: dict[str, list[str]] | None = self._memory.get("pulls")
        asked = {"state": "all", "sort": "updated", "direction": "desc"}
        self.seen["pulls"] = {}
        for page in self._client.pages(f"{self._host.root}/pulls", per_page=_PULLS_A_PAGE, **asked):
            is_recent = False
            for each in page:
                pull = parse_pull_request(each)
                is_recent = self._is_recent(each["updated_at"]) or self._is_recent(each["created_at"])
                known = (before or {}).get(str(pull.number))
                now = self.seen["pulls"][str(pull.number)] = [pull.head_sha, pull.state]
                if known == now or not (known or is_recent):
                    continue
                if pull.state != "open":
                    if known or self._is_recent(each["closed_at"]):
                        yield webhooks.moved(pull, "closed", each["closed_at"].text)
                elif known and known[1] != "open":
                    yield webhooks.moved(pull, "reopened", each["updated_at"].text)
                else:
                    is_new = not known and self._is_recent(each["created_at"])
                    yield webhooks.moved(pull, "opened" if is_new else "pushed", "")
            if not is_recent:
                break

    def _comments(self) -> webhooks.Found:
        since = timestamp(_moment(self._last))
        for page in self._client.pages(f"{self._host.root}/issues/comments", since=since):
            for each in page:
                # Editing an old comment gives no command.
                if (pull := _ON_PULL.search(each["html_url"].text)) and self._is_recent(each["created_at"]):
                    yield from webhooks.mention(each, int(pull[1]))

    def _is_recent(self, when: Payload) -> bool:
        return when.time is not None and when.time >= _moment(self._last)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
