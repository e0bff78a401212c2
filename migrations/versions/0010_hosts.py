"""Worker hosts, the one that a ticket last ran on, and the budgets that hosts work under."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("tickets", sa.Column("host", sa.Text(), nullable=True))
    op.add_column("policies", sa.Column("budgets", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "hosts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", sa.BigInteger(), nullable=False),
        sa.Column("alive_until", sa.DateTime(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="pk_hosts"),
    )
