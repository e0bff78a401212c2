"""Connecting to SQLite or PostgreSQL so that the same code is safe on both."""

import sqlite3
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.orm import Session

from tickets.models.tables import Base

# Below GitHub's 10 seconds for a webhook, so that a locked ledger is a 503 and not a silent time-out.
_LOCK_WAIT_SECONDS = 5
# No transaction waits for anything but the database, so one that idles this long belongs to a frozen
# process or a lost host. Until PostgreSQL ends it, its row locks keep everyone from taking its work over.
_IDLE_SECONDS = 20
# A server that vanishes without a reset, as in a failover, is noticed in 20 seconds, not in a quarter of an hour.
_KEEPALIVES = {"keepalives_idle": 5, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 20_000}
_LOCK_FREE = text(
    "SELECT name FROM unnest(CAST(:names AS text[])) AS name WHERE pg_try_advisory_xact_lock(hashtextextended(name, 0))"
)


def connect(url: URL | str) -> Engine:
    address = make_url(url)
    if address.get_backend_name() != "sqlite":
        engine = create_engine(
            address.set(drivername="postgresql+psycopg"),
            pool_size=12,
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={"connect_timeout": _LOCK_WAIT_SECONDS, **_KEEPALIVES},
        )
        event.listen(engine, "connect", _prepare_postgresql)
        return engine
    engine = create_engine(address, hide_parameters=True, connect_args={"timeout": _LOCK_WAIT_SECONDS})
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _prepare_postgresql(connection: DBAPIConnection, _record: Any) -> None:
    cursor = connection.cursor()
    cursor.execute(f"SET lock_timeout = '{_LOCK_WAIT_SECONDS}s'")
    cursor.execute(f"SET idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'")
    connection.commit()


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None
    give_up = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            # Two processes that create the file at once collide here, and SQLite's own wait does not apply.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that starts as a reader fails at once, with no wait, if it must become a writer.
    reading = connection.get_execution_options().get("reading")
    connection.exec_driver_sql("BEGIN" if reading else "BEGIN IMMEDIATE")


class CommitCounter:
    """Tells whether anything has been committed, without reading a table."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine.execution_options(reading=True)
        self._own: Connection | None = None

    def mark(self) -> object:
        if self._engine.dialect.name == "postgresql":
            with self._engine.connect() as connection:
                return connection.exec_driver_sql("SELECT txid_current_snapshot()::text").scalar()
        # SQLite counts for each connection, and only what the others have committed.
        self._own = self._own or self._engine.connect()
        with self._own.begin():
            return self._own.exec_driver_sql("PRAGMA data_version").scalar()

    def close(self) -> None:
        if self._own:
            self._own.close()
            self._own = None


def lock_name(db: Session | Connection, name: str) -> None:
    """Serialises transactions that concern `name`. On SQLite, all writers already take turns."""
    dialect = db.get_bind().dialect if isinstance(db, Session) else db.dialect
    if dialect.name == "postgresql":
        db.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def lock_free_names(db: Session, names: Sequence[str]) -> set[str]:
    """Locks, as `lock_name` does, those that it need not wait for, and returns them."""
    is_shared = db.get_bind().dialect.name == "postgresql"
    return set(db.scalars(_LOCK_FREE, {"names": list(names)}) if is_shared else names)


def clock_error(connection: Connection) -> float:
    """The least that this machine's clock and the database's are apart, in seconds."""
    if connection.dialect.name != "postgresql":
        return 0
    before = time.time()
    theirs: float = connection.execute(select(func.clock_timestamp())).scalar_one().timestamp()
    return max(before - theirs, theirs - time.time(), 0)


def insert_new(db: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that passes over rows whose unique key is taken."""
    if db.get_bind().dialect.name == "postgresql":
        return postgresql.insert(table).on_conflict_do_nothing()
    return sqlite.insert(table).on_conflict_do_nothing()
