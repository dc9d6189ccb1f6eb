"""The tables of repositories and their cursors."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, MetaData, Table, Text, UniqueConstraint

metadata = MetaData()

repositories = Table(
    "repositories",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    # Empty until a host confirms a repository that was only ever imported.
    Column("host", Text, nullable=False),
    Column("host_id", Text),
    Column("path", Text, nullable=False),
    Column("default_branch", Text, nullable=False),
    Column("private", Boolean, nullable=False),
    UniqueConstraint("host", "host_id", name="one_repository_per_host_id"),
)

# Every path that a repository has had, in lower case, until another repository takes it.
paths = Table(
    "repository_paths",
    metadata,
    Column("path", Text, primary_key=True),
    Column("host", Text, primary_key=True),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), nullable=False),
)

cursors = Table(
    "cursors",
    metadata,
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
