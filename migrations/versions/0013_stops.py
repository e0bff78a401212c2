"""Commands go ahead of other events, and a stop that could not be routed holds its tickets."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("events", sa.Column("priority", sa.BigInteger(), nullable=False, server_default="0"))
    urgent = sa.text("priority > 0")
    op.create_index(
        "ix_events_commands", "events", ["decision", "priority", "id"], sqlite_where=urgent, postgresql_where=urgent
    )
    op.add_column("outbox", sa.Column("waits_because", sa.Text(), nullable=True))
    op.create_table(
        "holds",
        sa.Column("ticket_id", _ROW_ID, nullable=False),
        sa.Column("event_id", _ROW_ID, nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_holds_ticket_id"),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name="fk_holds_event_id"),
        sa.PrimaryKeyConstraint("ticket_id", "event_id", name="pk_holds"),
    )
    op.create_index("ix_holds_ticket_id", "holds", ["ticket_id"])
