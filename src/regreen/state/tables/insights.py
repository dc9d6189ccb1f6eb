"""The tables of insights."""

from sqlalchemy import Boolean, Column, ForeignKey, Table, Text

from regreen.state.tables.repositories import metadata

# Times are ISO 8601 text in UTC, which SQLite and Postgres give back alike.
insights = Table(
    "insights",
    metadata,
    Column("id", Text, primary_key=True),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("problem", Text, nullable=False),
    Column("owners", Text, nullable=False),
    # `live`; `absorbed` by `merged_into`, which now gets its failures; or `withdrawn` as a false alarm.
    Column("standing", Text, nullable=False),
    Column("merged_into", Text),
    # A person split it off, so no refresh may merge it again.
    Column("apart", Boolean, nullable=False),
    # The problem's last sign at the time. A spell that begins later is not dismissed.
    Column("dismissed_through", Text),
    Column("snoozed_until", Text),
)

events = Table(
    "insight_events",
    metadata,
    Column("insight_id", ForeignKey("insights.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("url", Text, nullable=False),
)

# What the last refresh made of each kind of job. It can all be worked out again.
watches = Table(
    "insight_watches",
    metadata,
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("problems", Text, nullable=False),
    Column("memo", Text, nullable=False),
)
