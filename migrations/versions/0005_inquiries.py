"""Workers' questions to the router, the diffs that they have read, and what a mandate lets them write."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "inquiries",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("ticket_id", ROW_ID, nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("question", sa.JSON(), nullable=False),
        sa.Column("answer", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("lease_until", sa.DateTime(), nullable=True),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_inquiries_ticket_id"),
        sa.PrimaryKeyConstraint("id", name="pk_inquiries"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_inquiries_ticket_id", "inquiries", ["ticket_id"])
    op.create_table(
        "diffs_read",
        sa.Column("ticket_id", ROW_ID, nullable=False),
        sa.Column("pull", sa.BigInteger(), nullable=False),
        sa.Column("woken_by", sa.BigInteger(), nullable=False),
        sa.Column("base", sa.Text(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_diffs_read_ticket_id"),
        sa.PrimaryKeyConstraint("ticket_id", "pull", name="pk_diffs_read"),
    )
    op.create_index("ix_outbox_key", "outbox", ["key"])
    op.add_column("mandates", sa.Column("writes", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("mandates", sa.Column("is_quiet", sa.Boolean(), nullable=False, server_default=sa.false()))
