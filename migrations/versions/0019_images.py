"""Keeps the images that a ticket's worker is shown."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "images",
        sa.Column("ticket_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_images_ticket_id"),
        sa.PrimaryKeyConstraint("ticket_id", "sha256", name="pk_images"),
    )
    op.add_column("inbox", sa.Column("images", sa.JSON(none_as_null=True), nullable=True))
