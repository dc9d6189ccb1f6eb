"""Investigations, their steps and the feedback on them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "investigations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, nullable=False, index=True),
        sa.Column("trigger", sa.JSON, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
        sa.Column("ending", sa.JSON),
        sa.Column("feedback", sa.JSON),
        sa.Column("must_stop", sa.Boolean, nullable=False),
    )
    repository = sa.ForeignKey("repositories.id", ondelete="CASCADE")
    op.create_table(
        "investigation_scopes",
        _owner(),
        sa.Column("repository_id", sa.BigInteger, repository, primary_key=True),
    )
    op.create_table(
        "investigation_entries",
        _owner(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
    )
    op.create_table("investigation_logs", _owner(), sa.Column("text", sa.LargeBinary, nullable=False))


def _owner() -> sa.Column[str]:
    investigation = sa.ForeignKey("investigations.id", ondelete="CASCADE")
    return sa.Column("investigation_id", sa.Text, investigation, primary_key=True)
