"""The ledger, and the feeds that it records as failing. It is never migrated: an older daemon may be using it."""

import asyncio
import os
from contextlib import closing

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

import migrations
from adapters.text import counted
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed, ok
from signalbox.storage import moving
from signalbox.storage.opening import connect_ledger, has_ledger
from tickets.db.ledger import unavailable
from tickets.models.tables import PeriodicTask
from tickets.queue import periodic

_FEED_FIX = "mend that cause; the daemon tries again by itself, and at once when restarted"


async def examine_database(section: Section, config: Config) -> list[Finding]:
    fix = "check database_url and the server" if config.database_url else f"check {config.ledger_file} and its disk"
    failing: list[PeriodicTask] = []
    database = await section.examine("database", asyncio.to_thread(_inspect, config, failing, fix), fix)
    return [database, *(section.note(f"feed {each.name}", failed(each.error or "", _FEED_FIX)) for each in failing)]


def _inspect(config: Config, failing: list[PeriodicTask], fix: str) -> Verdict:
    if not config.database_url:
        for path in (config.data_dir, config.ledger_file):
            if not os.access(path, os.W_OK) and (path == config.data_dir or path.exists()):
                return failed(f"{path} cannot be written", "run as the user who owns it, or change data_dir")
    if not has_ledger(config):
        moving.refuse_retired(config.ledger_file)
        return ok(f"SQLite; the first start creates {config.ledger_file}")
    with closing(connect_ledger(config)) as ledger:
        try:
            with ledger.engine.connect() as connection:
                revision, is_current = migrations.revision_of(connection), migrations.is_current(connection)
                if not (is_current or _may_create_tables(connection)):
                    return failed("its user may not create tables", "make that user the owner of the database")
        except DBAPIError as error:
            return failed(str(unavailable(error)), fix)
        url = ledger.engine.url
        where = f"SQLite at {url.database}" if url.get_backend_name() == "sqlite" else f"PostgreSQL {url.database}"
        if revision and revision not in migrations.known_revisions():
            return failed(f"{where} is at revision {revision}, from a newer Signalbox", "upgrade this one")
        if not is_current:
            return ok(f"{where}; the next start {'upgrades' if revision else 'creates'} its tables")
        failing += ledger.query(periodic.failing)
        return ok(f"{where}; {counted(len(failing), 'feed') if failing else 'no feed'} failing")


def _may_create_tables(connection: Connection) -> bool:
    if connection.dialect.name != "postgresql":
        return True
    return bool(connection.scalar(select(func.has_schema_privilege(func.current_schema(), "CREATE"))))
