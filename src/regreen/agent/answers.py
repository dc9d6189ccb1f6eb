"""How a conversation ends, once code has checked it. Every text is redacted."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from regreen.records.failures import Category, VerdictKind

Confidence = Literal["low", "medium", "high"]
CitationKind = Literal["log", "result", "commit"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Citation(_Record):
    kind: CitationKind
    ref: str = ""
    """A job's id (empty for the failed job), a result's id, or a full SHA."""
    line: int = 0
    file: str = ""
    """An artifact's name, or a file that the commit changes."""
    quote: str = ""
    source: str = ""
    """Where it is, in words."""


class Claim(_Record):
    text: str
    citations: tuple[Citation, ...]


class Answer(_Record):
    cause: str
    """The root cause, or the answer to the question."""
    change: str = ""
    whose: VerdictKind | None = None
    confidence: Confidence = "low"
    claims: tuple[Claim, ...] = ()
    dropped: tuple[str, ...] = ()
    """The citations that did not hold, and why."""
    caveats: tuple[str, ...] = ()
    supported: bool = False
    """False when no claim has a citation left."""


class Reading(_Record):
    """What the small tier made of a log that no reader knew."""

    category: Category
    summary: str
    line: int = 0
    quote: str = ""
    failed_tests: tuple[str, ...] = ()
    supported: bool = False
    """False when the line that it named does not say what it quoted."""
