"""The table of repairs: each a failure in CI, and all that was done to fix it."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Index, Table, Text

from regreen.state.tables.repositories import metadata

repairs = Table(
    "repairs",
    metadata,
    # It quotes logs as its investigation does, so it is forgotten and expires with that.
    Column("id", Text, ForeignKey("investigations.id", ondelete="CASCADE"), primary_key=True),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), nullable=False),
    # The run, job or pull request that it was asked about.
    Column("asked", Text, nullable=False),
    Column("branch", Text, nullable=False),
    Column("failure", Text, nullable=False),
    Column("status", Text, nullable=False),
    # True while it makes or delivers a patch.
    Column("busy", Boolean, nullable=False),
    # Milliseconds since 1970.
    Column("updated_at", BigInteger, nullable=False),
    Column("record", JSON, nullable=False),
    Index("repairs_by_branch", "repository_id", "branch"),
)
