"""What was said on pull requests."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _create(
        "pull_posts",
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    _create(
        "pull_findings",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Text, nullable=False, index=True),
        sa.Column("record", sa.JSON, nullable=False),
    )
    _create(
        "pull_reruns",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("minutes", sa.BigInteger, nullable=False),
    )


def _create(name: str, *columns: sa.Column[Any]) -> None:
    owner = sa.ForeignKey("repositories.id", ondelete="CASCADE")
    op.create_table(
        name,
        sa.Column("repository_id", sa.BigInteger, owner, primary_key=True),
        *columns,
        sa.Column("updated_at", sa.Double, nullable=False),
    )
