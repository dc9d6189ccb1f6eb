"""One repository's posts on pull requests, the findings behind them, and its re-runs."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa

from regreen.records.history import Repository
from regreen.state.store import State
from regreen.state.tables.posts import findings, posts, reruns

Record = dict[str, Any]
_DAY = 24 * 3600
_KEPT_DAYS = {findings: 14, reruns: 31, posts: 2}
"""A run can be repeated for 30 days. An open pull request's post stays."""


@dataclass(frozen=True, slots=True)
class Post:
    """It is stored as JSON: a new field needs a default."""

    number: int
    is_open: bool = True
    sha: str = ""
    comment_id: str | None = None
    url: str = ""
    comment_digest: str = ""
    check_digest: str = ""
    jobs: Collection[str] = ()
    """The failed jobs that the comment tells of."""
    lead: str | None = None
    """The job whose verdict it showed first when it last showed one."""
    thumbs: Collection[str] = ()
    """Those that have been counted."""
    investigations: Collection[str] = ()
    fixes: Mapping[str, str] = field(default_factory=dict)
    """From a job to its repair."""
    stopped_sha: str = ""
    stopped_at: float = 0


class Claim(Enum):
    GRANTED = auto()
    TAKEN = auto()
    OVER_CAP = auto()


class Posts:
    """Every method is one transaction."""

    def __init__(self, state: State, repository: Repository) -> None:
        self._database, self._id = state.database, repository.id

    def get(self, number: int) -> Post | None:
        return next(iter(self._posts(posts.c.number == number)), None)

    def open(self) -> list[Post]:
        return self._posts(posts.c.is_open)

    def changed_since(self, moment: float) -> list[Post]:
        """The most lately changed first."""
        return self._posts(posts.c.updated_at >= moment)

    def change(self, number: int, changes: Callable[[Post], Record]) -> Post:
        this = self._own(posts) & (posts.c.number == number)
        with self._database.writing() as connection:
            found = connection.scalar(sa.select(posts.c.record).where(this))
            before = Post(**found) if found else Post(number)
            after = Post(**asdict(before) | changes(before))
            if not found or after != before:
                connection.execute(posts.delete().where(this))
                self._insert(connection, posts, number=number, is_open=after.is_open, record=asdict(after))
        return after

    def findings(self, job_ids: Collection[str]) -> dict[str, Record]:
        query = sa.select(findings.c.job_id, findings.c.record).where(findings.c.job_id.in_(job_ids))
        with self._database.reading() as connection:
            return {row.job_id: row.record for row in connection.execute(query.where(self._own(findings)))}

    def note(self, job_id: str, fields: Record, *, run_id: str | None = None) -> None:
        """Set some fields of a job's finding. Only with `run_id` is a missing one created."""
        this = self._own(findings) & (findings.c.job_id == job_id)
        with self._database.writing() as connection:
            if found := connection.scalar(sa.select(findings.c.record).where(this)):
                connection.execute(findings.update().where(this).values(record=found | fields))
            elif run_id:
                self._insert(connection, findings, job_id=job_id, run_id=run_id, record=fields)

    def claim_rerun(self, key: str, minutes: int = 0, cap: int | None = None) -> Claim:
        """Once for a key, and only while the minutes of the last 24 hours stay within the cap."""
        own = self._own(reruns)
        used = sa.select(sa.func.sum(reruns.c.minutes)).where(own, reruns.c.updated_at > time.time() - _DAY)
        with self._database.writing() as connection:
            if connection.scalar(sa.select(reruns.c.key).where(own, reruns.c.key == key)):
                return Claim.TAKEN
            if cap is not None and (connection.scalar(used) or 0) + minutes > cap:
                return Claim.OVER_CAP
            self._insert(connection, reruns, key=key, minutes=minutes)
        return Claim.GRANTED

    def release_rerun(self, key: str) -> None:
        """For a request that certainly did nothing."""
        with self._database.writing() as connection:
            connection.execute(reruns.delete().where(self._own(reruns), reruns.c.key == key))

    def forget_run(self, run_id: str) -> None:
        with self._database.writing() as connection:
            connection.execute(findings.delete().where(self._own(findings), findings.c.run_id == run_id))

    def expire(self, now: float) -> None:
        with self._database.writing() as connection:
            for table, days in _KEPT_DAYS.items():
                old = table.delete().where(self._own(table), table.c.updated_at < now - days * _DAY)
                connection.execute(old.where(~posts.c.is_open) if table is posts else old)

    def _posts(self, chosen: sa.ColumnElement[bool]) -> list[Post]:
        query = sa.select(posts.c.record).where(self._own(posts), chosen).order_by(posts.c.updated_at.desc())
        with self._database.reading() as connection:
            return [Post(**each) for each in connection.scalars(query)]

    def _own(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.repository_id == self._id

    def _insert(self, connection: sa.Connection, table: sa.Table, **values: object) -> None:
        connection.execute(table.insert().values(repository_id=self._id, updated_at=time.time(), **values))
