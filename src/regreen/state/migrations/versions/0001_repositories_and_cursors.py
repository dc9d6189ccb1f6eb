"""Repositories, the paths that they have had, and cursors."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("host_id", sa.Text),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("default_branch", sa.Text, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.UniqueConstraint("host", "host_id", name="one_repository_per_host_id"),
    )
    op.create_table(
        "repository_paths",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("repository_id", sa.BigInteger, _owner(), nullable=False),
    )
    op.create_table(
        "cursors",
        sa.Column("repository_id", sa.BigInteger, _owner(), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )


def _owner() -> sa.ForeignKey:
    return sa.ForeignKey("repositories.id", ondelete="CASCADE")
