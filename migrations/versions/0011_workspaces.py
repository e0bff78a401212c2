"""What lets a workspace move between hosts: which one is current, its scratch folder, and commits in transit."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("merge_of", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "workspaces",
        sa.Column("ticket_id", ROW_ID, nullable=False),
        sa.Column("nonce", sa.Text(), nullable=False),
        sa.Column("step", sa.BigInteger(), nullable=True),
        sa.Column("edits_step", sa.BigInteger(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("too_large", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("mounts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("scratch", sa.LargeBinary(), nullable=True),
        sa.Column("scratch_digest", sa.Text(), nullable=True),
        sa.Column("left_out", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_workspaces_ticket_id"),
        sa.PrimaryKeyConstraint("ticket_id", name="pk_workspaces"),
    )
    op.create_table(
        "inquiry_parts",
        sa.Column("inquiry_id", ROW_ID, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["inquiry_id"], ["inquiries.id"], name="fk_inquiry_parts_inquiry_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("inquiry_id", "seq", name="pk_inquiry_parts"),
    )
