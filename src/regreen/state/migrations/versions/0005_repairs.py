"""Attempts at a fix."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    owner = sa.ForeignKey("repositories.id", ondelete="CASCADE")
    op.create_table(
        "repairs",
        sa.Column("id", sa.Text, sa.ForeignKey("investigations.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("repository_id", sa.BigInteger, owner, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("asked", "branch", "failure", "status")),
        sa.Column("busy", sa.Boolean, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    op.create_index("repairs_by_branch", "repairs", ["repository_id", "branch"])
