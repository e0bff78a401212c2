"""Linked tickets, and the private repositories that a ticket has read beside its own."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("tickets", sa.Column("link", sa.BigInteger(), nullable=True))
    op.create_index("ix_tickets_link", "tickets", ["link"])
    op.create_table(
        "private_readings",
        sa.Column("ticket_id", ROW_ID, nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_private_readings_ticket_id"),
        sa.PrimaryKeyConstraint("ticket_id", "audience", name="pk_private_readings"),
    )
