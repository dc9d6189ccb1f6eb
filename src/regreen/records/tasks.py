"""Work that waits in the queue, and the events from outside that cause it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from regreen.records.history import Repository, RepositoryInfo


@dataclass(frozen=True, slots=True)
class Event:
    """What a code host told us, in words that every host shares."""

    kind: str
    key: str
    """The same whether it came by webhook, by redelivery or by polling."""
    repository: RepositoryInfo | None = None
    installation: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Task:
    kind: str
    key: str
    """A second task of this kind and repository with the same key is the same task, for four days."""
    repository: Repository | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON: ids, and never log text or tokens."""
    not_before: float = 0
    """Seconds since 1970."""
    lane: str | None = None
    """Tasks of one lane and repository never run at once."""
    # The rest is filled in by the queue.
    handler: str = ""
    priority: int = 0
    created_at: float = 0
    failures: int = 0

    @property
    def id(self) -> str:
        return f"{self.handler}/{self.repository.id if self.repository else ''}/{self.key}"

    @property
    def where(self) -> Repository:
        """For the kinds that always have a repository."""
        assert self.repository is not None
        return self.repository
