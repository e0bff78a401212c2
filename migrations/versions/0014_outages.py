"""Model outages that work waits for, and how far the database's clock is off."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("model_outages", sa.Column("host", sa.Text(), nullable=True))
    op.add_column("model_outages", sa.Column("first_caller", sa.BigInteger(), nullable=True))
    op.add_column("model_outages", sa.Column("began_at", sa.DateTime(), nullable=True))
    op.add_column("model_outages", sa.Column("probe_at", sa.DateTime(), nullable=True))
    op.add_column("model_outages", sa.Column("is_refused", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "clock_errors",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_clock_errors"),
    )
