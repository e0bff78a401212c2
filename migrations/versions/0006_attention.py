"""Alarms, and the indexes that find what waits for a person."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("standing", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("ticket_id", ROW_ID, nullable=True),
        sa.Column("audience", sa.Text(), nullable=True),
        sa.Column("is_listed", sa.Boolean(), nullable=False),
        sa.Column("is_repair", sa.Boolean(), nullable=False),
        sa.Column("is_told", sa.Boolean(), nullable=False),
        sa.Column("dismissed_by", sa.Text(), nullable=True),
        sa.Column("raised_at", sa.DateTime(), nullable=False),
        sa.Column("cleared_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_alarms_ticket_id"),
        sa.PrimaryKeyConstraint("id", name="pk_alarms"),
        sa.UniqueConstraint("standing", name="uq_alarms_standing"),
    )
    op.create_index("ix_alarms_ticket_id", "alarms", ["ticket_id"])
    op.create_index("ix_alarms_raised_at", "alarms", ["raised_at"])
    op.create_index("ix_gates_state", "gates", ["state"])
    has_error = sa.text("error IS NOT NULL")
    op.create_index("ix_events_set_aside", "events", ["id"], sqlite_where=has_error, postgresql_where=has_error)
    op.create_table(
        "model_outages",
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("last_call", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("purpose", name="pk_model_outages"),
    )
