"""The table of judgements: each person's vote on an answer, and what became of each fix."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Table, Text

from regreen.state.tables.repositories import metadata

judgements = Table(
    "judgements",
    metadata,
    Column("subject", Text, primary_key=True),
    # Empty for a fix.
    Column("person", Text, primary_key=True),
    # Null for a lone log.
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), index=True),
    Column("is_right", Boolean, nullable=False),
    Column("category", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("job_id", Text, nullable=False),
    # The record outlives the investigations that it is about.
    Column("investigation", ForeignKey("investigations.id", ondelete="SET NULL"), index=True),
    Column("url", Text, nullable=False),
    Column("correction", Text, nullable=False),
    Column("at", Double, nullable=False),
)
