"""Goals, summaries and sub-agents."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("inbox", sa.Column("amends", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("inbox", sa.Column("step", sa.BigInteger(), nullable=True))
    for name in ("spent_steps", "turn_began", "checked_at", "warned_at", "strikes"):
        op.add_column("runs", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    for name in ("window", "call"):
        op.add_column("runs", sa.Column(name, sa.BigInteger(), nullable=True))
    for name in ("name", "end", "result"):
        op.add_column("runs", sa.Column(name, sa.Text(), nullable=True))
    op.create_table(
        "summaries",
        sa.Column("run_id", ROW_ID, nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("todo", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_summaries_run_id"),
        sa.PrimaryKeyConstraint("run_id", "last", name="pk_summaries"),
    )
