"""Copying a ledger's rows between databases of either kind, exactly as they are stored."""

from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    delete,
    event,
    exists,
    func,
    insert,
    select,
)

_VERSIONS = "alembic_version"
# An artifact can have 20 MB, so few of those are held at once.
_ROWS, _ROWS_WITH_FILES = 1000, 25


def copy_rows(source: Connection, target: Connection) -> None:
    """Both must be at the same revision. Whatever the target held is replaced."""
    originals, copies = {table.name: table for table in _tables(source)}, _tables(target)
    for table in reversed(copies):
        if target.scalar(select(exists(table.select()))):  # an append-only table refuses even when it is empty
            target.execute(delete(table))
    for table in copies:
        has_files = any(isinstance(column.type, LargeBinary) for column in table.columns)
        rows = select(originals[table.name]).execution_options(yield_per=_ROWS_WITH_FILES if has_files else _ROWS)
        for batch in source.execute(rows).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])
        if target.dialect.name == "postgresql" and isinstance(getattr(table.c.get("id"), "type", None), Integer):
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))


def _tables(connection: Connection) -> list[Table]:
    """As the database describes them, so that a ledger of an earlier release can be copied too."""
    found = MetaData()
    event.listen(found, "column_reflect", _keep_nulls)
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != _VERSIONS]


def _keep_nulls(_inspector: Any, _table: Table, column: dict[str, Any]) -> None:
    if isinstance(column["type"], JSON):
        column["type"] = JSON(none_as_null=True)
