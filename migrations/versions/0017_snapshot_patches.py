"""Keeps a snapshot's edits as a patch too, which needs no commit."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("patch", sa.LargeBinary(), nullable=True))
