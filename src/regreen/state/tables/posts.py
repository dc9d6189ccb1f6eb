"""The tables of what is said and done on pull requests. Times are seconds since 1970."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Table, Text

from regreen.state.tables.repositories import metadata


def _owner() -> Column[int]:
    return Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), primary_key=True)


# One for each pull request that regreen has had something to say on.
posts = Table(
    "pull_posts",
    metadata,
    _owner(),
    Column("number", BigInteger, primary_key=True),
    Column("is_open", Boolean, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("record", JSON, nullable=False),
)

# What is known of a failed job. It quotes the log.
findings = Table(
    "pull_findings",
    metadata,
    _owner(),
    Column("job_id", Text, primary_key=True),
    Column("run_id", Text, nullable=False, index=True),
    Column("updated_at", Double, nullable=False),
    Column("record", JSON, nullable=False),
)

# Written before a re-run is requested, since a request that seems lost may have worked.
reruns = Table(
    "pull_reruns",
    metadata,
    _owner(),
    Column("key", Text, primary_key=True),
    Column("minutes", BigInteger, nullable=False),
    Column("updated_at", Double, nullable=False),
)
