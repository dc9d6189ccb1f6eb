"""What was said in Slack, by us and in our threads. It holds no text of a log or a model."""

from sqlalchemy import Column, Double, ForeignKey, Index, Table, Text

from regreen.state.tables.repositories import metadata

# `state.slack.Said` says what the columns mean.
said = Table(
    "slack_messages",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("repository_id", ForeignKey("repositories.id", ondelete="CASCADE")),
    Column("at", Double, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("status", "ts", "thread", "mark", "look", "words")),
    *(Column(name, Text, nullable=False) for name in ("insight", "investigation")),
    Index("slack_messages_by_thread", "channel", "thread"),
    Index("slack_messages_by_ts", "channel", "ts"),
)
