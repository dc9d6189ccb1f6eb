"""What regreen says and hears on a pull request. Every write is safe to repeat."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from regreen.records.history import Annotation
from regreen.records.runs import PullRequest, Run

LONGEST_BODY = 60_000
"""Bytes that a comment or a check's summary may have on every host."""


@dataclass(frozen=True, slots=True)
class Posted:
    id: str
    url: str


@dataclass(frozen=True, slots=True)
class Remark:
    """A comment as it reads now."""

    author: str
    body: str
    is_automatic: bool
    """Written by a bot, or by regreen with a person's token."""
    is_edited: bool


@dataclass(frozen=True, slots=True)
class Button:
    action: str
    label: str
    """Up to 20 characters, like `action`."""
    description: str
    """Up to 40."""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    conclusion: Literal["success", "neutral", "failure"]
    """Only `failure` can block a merge, and only where the check is required."""
    title: str
    summary: str
    """Markdown."""
    annotations: tuple[Annotation, ...] = ()
    """Plain text, each with a file and a line. Those sent earlier stay."""
    buttons: tuple[Button, ...] = ()
    """Three at most."""


class Reviews(Protocol):
    def pull_request_of(self, run: Run) -> PullRequest | None:
        """The one that a run tested, from a fork too. Read it again for its present head."""

    def put_comment(
        self, pull: int, key: str, body: str, *, known: str | None = None, create: bool = True
    ) -> Posted | None:
        """Edit our own comment under this key, or else create it. `known`, its id, spares the search."""

    def put_check(self, sha: str, check: Check, *, create: bool = True) -> Posted | None:
        """Update our own check of that name, or else create it. None where the credentials can make none."""

    def remark(self, comment_id: str) -> Remark | None:
        """None once it is deleted."""

    def thumbs(self, comment_id: str) -> Mapping[str, tuple[str, bool]]:
        """By the id of each thumb on a comment, oldest first: who gave it, and whether it is up."""

    def acknowledge(self, comment_id: str) -> None:
        """Show its author that a comment was seen."""

    def may_write(self, login: str) -> bool:
        """Whether that person has write access to the repository, as the host says now."""
