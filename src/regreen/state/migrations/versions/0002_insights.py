"""Insights, their timelines, and what the last refresh made of each kind of job."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "insights",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("repository_id", sa.BigInteger, _owner("repositories"), nullable=False, index=True),
        *_texts("problem", "owners", "standing"),
        sa.Column("merged_into", sa.Text),
        sa.Column("apart", sa.Boolean, nullable=False),
        sa.Column("dismissed_through", sa.Text),
        sa.Column("snoozed_until", sa.Text),
    )
    op.create_table(
        "insight_events",
        sa.Column("insight_id", sa.Text, _owner("insights"), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        *_texts("at", "kind", "text", "by", "url"),
    )
    op.create_table(
        "insight_watches",
        sa.Column("repository_id", sa.BigInteger, _owner("repositories"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        *_texts("stamp", "problems", "memo"),
    )


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
