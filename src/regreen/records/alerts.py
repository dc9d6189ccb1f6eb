"""A code host's warnings about vulnerable dependencies."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class Alert:
    id: str
    """Unique in its repository."""
    package: str
    ecosystem: str
    advisory: str
    """The advisory's own id, such as `GHSA-…`."""
    severity: str
    """`low`, `medium`, `high` or `critical`."""
    summary: str
    manifest: str
    fixed_version: str | None
    state: Literal["open", "fixed", "dismissed"]
    url: str
    created_at: datetime
    closed_at: datetime | None = None
