"""Backing the ledger up, and restoring it. A backup is a SQLite file, whichever database it came from."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Engine, func, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

import migrations
from adapters import clock
from adapters.text import counted
from signalbox.config import Config
from signalbox.problem import Problem
from signalbox.storage import connect_ledger, has_ledger, open_ledger
from tickets import database, pause, tokens
from tickets.copying import copy_rows
from tickets.memory.tables import Fact
from tickets.records import OPERATOR
from tickets.schema import Feed, LiveRule, Outgoing, StoredEvent, Ticket
from tickets.states import WriteState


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


def restore(config: Config, file: Path, *, is_move: bool) -> str:
    """All or nothing, and only into a ledger that holds no work."""
    with _explained(f"cannot restore {file}"), open_ledger(config) as ledger:
        with TemporaryDirectory(dir=config.data_dir, prefix="restoring-") as folder:
            draft = Path(folder, "ledger.db")
            _copy_file(file, draft)
            summary = _checked(draft, str(file))
            with _opened(draft) as engine:
                migrations.upgrade(engine)
                ledger.commit(_take_over, engine, is_move=is_move)
        return summary


def _take_over(db: Session, backup: Engine, *, is_move: bool) -> None:
    if any(db.scalar(select(func.count()).select_from(table)) for table in (Ticket, StoredEvent, Fact)):
        raise Problem("this ledger is in use; restore into an empty database, or move ledger.db aside first")
    with backup.connect() as source:
        copy_rows(source, db.connection())
    if is_move:
        return
    # The ledger that was lost may have sent these, and may have answered whatever was asked since.
    db.execute(update(Outgoing).where(Outgoing.state == WriteState.PENDING).values(state=WriteState.SENDING))
    db.execute(update(LiveRule).values(since=clock.now()))
    db.execute(update(Feed).values(started_at=clock.now(), cursor=None))
    tokens.end_sessions(db)
    pause.begin(db, by=OPERATOR.login, why="restored from a backup")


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
