"""Keeps the environment that a fact was learned in, and what each sub-agent was asked."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("facts", sa.Column("environment", sa.Text(), nullable=True))
    op.add_column("lessons", sa.Column("environment", sa.Text(), nullable=True))
    op.add_column("lessons", sa.Column("environment_since", sa.BigInteger(), nullable=True))
    op.add_column("runs", sa.Column("task", sa.Text(), nullable=True))
