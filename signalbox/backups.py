"""Backing the ledger up, and restoring it. A backup is a SQLite file, whichever database it came from."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Engine, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

import migrations
from adapters.text import counted
from signalbox.config import Config
from signalbox.problem import Problem
from signalbox.storage import connect_ledger, has_ledger, open_ledger
from tickets import database, restoring
from tickets.copying import copy_rows
from tickets.memory.tables import Fact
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
                _copy_file(Path(ledger.engine.url.database or ""), draft)
            else:
                _copy_server(ledger.engine, draft)
        summary = _checked(draft, "the ledger")
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(file)
    return summary


def restore(config: Config, file: Path, *, is_move: bool) -> tuple[str, list[str]]:
    """All or nothing, and only into a ledger that holds no work. Returns what it holds, and the tickets to check."""
    with (
        _explained(f"cannot restore {file}"),
        open_ledger(config) as ledger,
        TemporaryDirectory(dir=config.data_dir, prefix="restoring-") as folder,
    ):
        draft = Path(folder, "ledger.db")
        _copy_file(file, draft)
        summary = _checked(draft, str(file))
        with _opened(draft) as engine:
            migrations.upgrade(engine)
            return summary, ledger.commit(_take_over, engine, is_move=is_move)


def _take_over(db: Session, backup: Engine, *, is_move: bool) -> list[str]:
    if any(db.scalar(select(func.count()).select_from(table)) for table in (Ticket, StoredEvent, Fact)):
        raise Problem("this ledger is in use; restore into an empty database, or move ledger.db aside first")
    with backup.connect() as source:
        copy_rows(source, db.connection())
    return [] if is_move else restoring.take_care(db)


def _copy_file(source: Path, target: Path) -> None:
    """Through SQLite, which takes one moment's state, the write-ahead log included."""
    source.open("rb").close()  # for the plain reason, if it cannot be read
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
