"""The recorded ledgers, and loading one into a database."""

import base64
from datetime import datetime, timedelta
from pathlib import Path

from alembic import command
from sqlalchemy import JSON, DateTime, LargeBinary, MetaData, func, insert, null, select

import migrations
from tickets.db import database

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


def restore(url, stored, later_by=timedelta()):
    def typed(column, value):
        if value is None:
            return null() if isinstance(column.type, JSON) else None
        if isinstance(column.type, DateTime):
            return datetime.fromisoformat(value) + later_by
        return base64.b64decode(value) if isinstance(column.type, LargeBinary) else value

    engine, tables = database.connect(url), MetaData()
    with engine.begin() as connection:
        command.upgrade(migrations.alembic_config(connection), stored["revision"])
        tables.reflect(connection)
        for table in tables.sorted_tables:
            for row in stored["tables"].get(table.name, ()):
                connection.execute(insert(table).values({name: typed(table.c[name], row[name]) for name in row}))
            if connection.dialect.name == "postgresql" and "id" in table.c:
                connection.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
    return engine
