"""A backup is a zip of files under their names in the data folder, and a description of itself."""

from datetime import datetime

from pydantic import BaseModel

FORMAT = 1
DESCRIPTION = "regreen-backup.json"


class Description(BaseModel):
    format: int
    version: str
    made_at: datetime
    state_schema: str | None
    """None when the state was in Postgres."""
    history_schema: int | None
    """None when the history was on a ClickHouse server."""
    files: dict[str, int]
    """With their sizes."""
