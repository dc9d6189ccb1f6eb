"""The tables of investigations."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from regreen.state.tables.repositories import metadata


def _owner() -> Column[str]:
    return Column("investigation_id", ForeignKey("investigations.id", ondelete="CASCADE"), primary_key=True)


investigations = Table(
    "investigations",
    metadata,
    Column("id", Text, primary_key=True),
    # The same for investigations of the same failure or question.
    Column("key", Text, nullable=False, index=True),
    Column("trigger", JSON, nullable=False),
    Column("agent", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("ending", JSON),
    Column("feedback", JSON),
    Column("must_stop", Boolean, nullable=False),
)

# The repositories that an investigation could read.
scopes = Table(
    "investigation_scopes",
    metadata,
    _owner(),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), primary_key=True),
)

entries = Table(
    "investigation_entries",
    metadata,
    _owner(),
    Column("key", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("data", JSON, nullable=False),
)

# A log that is in no history, redacted and compressed.
logs = Table("investigation_logs", metadata, _owner(), Column("text", LargeBinary, nullable=False))
