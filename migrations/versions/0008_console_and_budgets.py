"""Tokens, pauses, and what budgets beyond one ticket are counted from."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("person", sa.Text()),
        sa.Column("is_read_only", sa.Boolean(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.Column("used_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("sha256", name="uq_tokens_sha256"),
    )
    op.create_table(
        "pauses",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("ended_by", sa.Text()),
        sa.Column("ended_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_pauses"),
    )
    op.add_column("tickets", sa.Column("spent_usd", sa.Double(), nullable=False, server_default="0"))
    op.add_column("tickets", sa.Column("billed_seconds", sa.Double(), nullable=False, server_default="0"))
    op.execute("UPDATE tickets SET billed_seconds = spent_seconds")
    op.create_index("ix_tickets_audience_exposure", "tickets", ["audience", "exposure"])
    op.add_column("usage", sa.Column("usd", sa.Double()))
    op.add_column("usage", sa.Column("seconds", sa.Double(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("requester", sa.Text()))
    op.add_column("usage", sa.Column("repo", sa.Text()))
    op.execute("UPDATE usage SET repo = (SELECT lower(repo) FROM tickets WHERE tickets.id = usage.ticket_id)")
    op.create_index("ix_usage_created_at", "usage", ["created_at"])
