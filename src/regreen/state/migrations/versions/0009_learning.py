"""How answers and fixes fared."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "judgements",
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column(
            "repository_id", sa.BigInteger, sa.ForeignKey("repositories.id", ondelete="CASCADE"), index=True
        ),
        sa.Column("is_right", sa.Boolean, nullable=False),
        sa.Column("category", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column(
            "investigation", sa.Text, sa.ForeignKey("investigations.id", ondelete="SET NULL"), index=True
        ),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("correction", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
    )
