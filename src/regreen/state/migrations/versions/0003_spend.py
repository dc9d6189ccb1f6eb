"""What model calls reserved and cost."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "charges",
        sa.Column("session", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("repository_id", sa.BigInteger, sa.ForeignKey("repositories.id", ondelete="CASCADE")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("agent", "tier", "step", "model", "status")),
        sa.Column("at", sa.BigInteger, nullable=False),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("amount", "input_tokens", "cached_tokens", "output_tokens")
        ),
        sa.Column("outcome", sa.Text),
    )
    op.create_index("charges_by_account", "charges", ["agent", "repository_id", "at", "status", "amount"])
