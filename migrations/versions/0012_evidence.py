"""What the checks showed on each proposed tree, and the `[repos]` tables that are in force."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("changes", sa.Column("evidence", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("policies", sa.Column("repos", sa.JSON(none_as_null=True), nullable=True))
