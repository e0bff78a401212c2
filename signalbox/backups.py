"""Backing the ledger up, and restoring it. A backup is a SQLite file, whichever database it came from."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Engine, func, inspect, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

import migrations
from adapters.text import counted
from signalbox.config import Config
from signalbox.problem import Problem
from signalbox.storage import connect_ledger, has_ledger, open_ledger
from tickets import database, pause, restoring
from tickets.copying import copy_rows
from tickets.memory.tables import Fact
from tickets.records import OPERATOR
from tickets.schema import StoredEvent, Ticket


def back_up(config: Config, file: Path) -> str:
    """Safe beside a running daemon. It migrates nothing, so it can come before an upgrade."""
    if not has_ledger(config):
        raise Problem(f"there is no ledger at {config.ledger_file}; give the daemon's config with --config")
    if file.exists():
        raise Problem(f"{file} exists, and is left alone; name a new file")
    with _explained(f"cannot write {file}"), TemporaryDirectory(dir=file.parent, prefix=".signalbox-") as folder:
        draft = Path(folder, "ledger.db")
        draft.touch(mode=0o600)
        with closing(connect_ledger(config)) as ledger:
            if ledger.engine.dialect.name == "sqlite":
                _copy_file(_readable(Path(ledger.engine.url.database or "")), draft)
            else:
                _copy_server(ledger.engine, draft)
        summary = _checked(draft, "the ledger")
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(file)
    return summary


def restore(config: Config, file: Path, *, is_move: bool) -> tuple[str, list[str]]:
    """All or nothing, and only into a ledger that holds no work. Returns what it holds, and the tickets to check."""
    with _explained(f"cannot restore {file}"):
        _readable(file)
        if not config.database_url and has_ledger(config) and file.samefile(config.ledger_file):
            raise Problem(f"{file} is the ledger that this config uses; set database_url to where it should go")
        if is_move and _is_open_elsewhere(file):
            raise Problem(f"{file} is open in another process, which would carry on beside the copy; stop the daemon")
        if has_ledger(config):
            with closing(connect_ledger(config)) as ledger:
                ledger.query(_require_no_work)  # before it is migrated, which cannot be undone
        with open_ledger(config) as ledger, TemporaryDirectory(dir=config.data_dir, prefix="restoring-") as folder:
            draft = Path(folder, "ledger.db")
            _copy_file(file, draft)
            summary = _checked(draft, str(file))
            with _opened(draft) as engine:
                migrations.upgrade(engine)
                return summary, ledger.commit(_take_over, engine, is_move=is_move)


def retire(file: Path) -> bool:
    """Pauses a ledger that was moved, lest a daemon that lacks database_url repeat its work. Returns whether it did."""
    try:
        if not _was_served(file):
            return False
        with _opened(file) as engine, Session(engine) as db, db.begin():
            pause.begin(db, by=OPERATOR.login, why="this file was moved to another database; check database_url")
    except (sqlite3.Error, DBAPIError):  # it is read-only, or from a release that could not pause
        return False
    return True


def _take_over(db: Session, backup: Engine, *, is_move: bool) -> list[str]:
    _require_no_work(db)
    with backup.connect() as source:
        copy_rows(source, db.connection())
    return [] if is_move else restoring.take_care(db)


def _require_no_work(db: Session) -> None:
    present = inspect(db.connection()).get_table_names()
    tables = (table for table in (Ticket, StoredEvent, Fact) if table.__tablename__ in present)
    if any(db.scalar(select(func.count()).select_from(table)) for table in tables):
        raise Problem("this ledger is in use; restore into an empty database, or move ledger.db aside first")


def _was_served(file: Path) -> bool:
    """A daemon's ledger has a write-ahead log. A backup has none, and is never changed."""
    with closing(sqlite3.connect(file, timeout=0)) as connection:
        return bool(connection.execute("PRAGMA journal_mode").fetchone() == ("wal",))


def _is_open_elsewhere(file: Path) -> bool:
    """With a write-ahead log, every connection holds a shared lock for as long as it lives."""
    try:
        with closing(sqlite3.connect(file, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _readable(file: Path) -> Path:
    """SQLite would create a missing file, and gives no plain reason for one that it cannot read."""
    file.open("rb").close()
    return file


def _copy_file(source: Path, target: Path) -> None:
    """Through SQLite, which takes one moment's state, the write-ahead log included."""
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


def _copy_server(server: Engine, target: Path) -> None:
    with server.connect().execution_options(isolation_level="REPEATABLE READ") as source, _opened(target) as engine:
        source.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")  # it holds no row's lock
        revision = migrations.revision_of(source)
        if revision is None:
            raise Problem("that database holds no ledger yet; check database_url")
        migrations.upgrade(engine, revision)
        with engine.begin() as copy:
            copy_rows(source, copy)


def _checked(copy: Path, name: str) -> str:
    """Leaves one self-contained file, and says what it holds."""
    with closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")
        if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise Problem(f"{name} is damaged ({verdict}); use an earlier backup")
        tables = {table for (table,) in connection.execute("SELECT name FROM sqlite_master")}
        if not tables >= {"alembic_version", "tickets", "events"}:
            raise Problem(f"{name} is not a Signalbox ledger; give a file that `signalbox backup` wrote")
        tickets, events = connection.execute("SELECT (SELECT count(*) FROM tickets), count(*) FROM events").fetchone()
    return f"{counted(tickets, 'ticket')} and {counted(events, 'event')}"


@contextmanager
def _opened(file: Path) -> Iterator[Engine]:
    engine = database.connect(URL.create("sqlite", database=str(file)))
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Problem(f"{what}: {error.strerror}; check the path and its disk") from None
    except (sqlite3.Error, DBAPIError) as error:
        raise Problem(f"{what}: {getattr(error, 'orig', error)}; check the file, the database and the disk") from None
    except migrations.NewerSchema as error:
        raise Problem(f"{what}: {error}") from None
