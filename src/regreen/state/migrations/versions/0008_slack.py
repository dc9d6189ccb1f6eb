"""Slack messages and threads."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    texts = ("status", "ts", "thread", "mark", "look", "words", "insight", "investigation")
    op.create_table(
        "slack_messages",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("repository_id", sa.BigInteger, sa.ForeignKey("repositories.id", ondelete="CASCADE")),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
    )
    op.create_index("slack_messages_by_thread", "slack_messages", ["channel", "thread"])
    op.create_index("slack_messages_by_ts", "slack_messages", ["channel", "ts"])
