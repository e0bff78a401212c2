"""Forgets the URLs at which slash commands could be answered."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    connection = op.get_bind()
    for name, column, kind in (("events", "content", "slash_command"), ("outbox", "write", "whisper")):
        table = sa.table(name, sa.column("id"), sa.column("kind"), sa.column(column, sa.JSON(none_as_null=True)))
        rows = connection.execute(sa.select(table.c.id, table.c[column]).where(table.c.kind == kind)).all()
        for row_id, value in rows:
            if value and value.pop("response_url", None):
                connection.execute(table.update().where(table.c.id == row_id).values({column: value}))
