"""Alembic revisions, applied at start-up. A released revision is never edited."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from tickets.db.database import lock_name


class NewerSchema(Exception):
    pass


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def is_current(connection: Connection) -> bool:
    return revision_of(connection) == newest_revision()


@cache
def newest_revision() -> str | None:
    return ScriptDirectory.from_config(alembic_config()).get_current_head()


@cache
def known_revisions() -> frozenset[str]:
    return frozenset(script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions())


def upgrade(engine: Engine, to: str = "head") -> None:
    """Brings the ledger to the newest revision, all or nothing, however many processes start at once."""
    with engine.execution_options(reading=True).connect() as connection:
        if is_current(connection):
            return
        current = revision_of(connection)
    if unknown := {current, to} - {None, "head", *known_revisions()}:
        raise NewerSchema(f"the ledger is at revision {unknown.pop()}, from a newer Signalbox; upgrade this one")
    with engine.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # another process's upgrade may take long
        lock_name(connection, "migrations")
        command.upgrade(alembic_config(connection), to)
