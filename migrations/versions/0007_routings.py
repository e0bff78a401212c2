"""How each event was judged and under which policy, and indexes for a large ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "policies",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("lacks_model", sa.Boolean(), nullable=False),
        sa.Column("adopted_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_policies"),
    )
    op.create_table(
        "routings",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("event_id", ROW_ID, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("situation", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("ruling", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("gate", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("triage", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name="fk_routings_event_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_routings"),
    )
    op.create_index("ix_routings_event_id", "routings", ["event_id"])
    op.create_index("ix_events_funnel", "events", ["decision", "observed", "received_at", "thread"])
    op.drop_index("ix_events_sender_received_at", "events")
    op.create_index("ix_events_by_sender", "events", ["sender", "received_at", "decision", "rule"])
    op.create_index("ix_usage_event_id", "usage", ["event_id"])
