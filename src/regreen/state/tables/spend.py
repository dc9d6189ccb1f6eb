"""The table of spend."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Table, Text

from regreen.state.tables.repositories import metadata

# One row for each attempt at a model call.
charges = Table(
    "charges",
    metadata,
    Column("session", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE")),
    Column("agent", Text, nullable=False),
    Column("tier", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("model", Text, nullable=False),
    # Seconds since 1970.
    Column("at", BigInteger, nullable=False),
    # `open`, `settled`, or `estimated` when the real cost will never be known.
    Column("status", Text, nullable=False),
    # The worst case, until it is settled.
    Column("amount", BigInteger, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("cached_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    # JSON, for a step that is killed between paying and recording. It goes when the session closes.
    Column("outcome", Text),
    Index("charges_by_account", "agent", "repository_id", "at", "status", "amount"),
)
