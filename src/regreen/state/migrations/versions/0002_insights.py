"""Insights, their timelines and the jobs that they hit."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
