"""Copies of the ledger: to keep, to restore, and to report on. Each is a SQLite file, whatever it came from."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from sqlalchemy import URL, Connection, Engine, func, inspect, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

import migrations
from adapters.text import counted
from signalbox.config.model import Config
from signalbox.errors import Problem
from signalbox.storage import moving
from signalbox.storage.opening import connect_ledger, explaining_failures, has_ledger, is_older, open_ledger
from tickets.admin.backup import copy_rows, pause_after_restore
from tickets.db import database
from tickets.db.ledger import Ledger, writing_connection
from tickets.memory.tables import Fact
from tickets.models.tables import StoredEvent, Ticket
from tickets.queue import pause


@dataclass(frozen=True)
class Restored:
    summary: str
    unfinished: list[str]  # the tickets for a person to check
    is_paused: bool
    is_source_retired: bool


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
            _copy(config, ledger, draft)
        summary = _checked(draft, "the ledger")
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(file)
    return summary


@contextmanager
def ledger_for_report(config: Config) -> Iterator[Ledger]:
    """An earlier release's ledger is left as it is, and a copy is migrated in its place."""
    with ExitStack() as stack:
        with closing(connect_ledger(config)) as ledger, explaining_failures(config):
            if is_older(ledger.engine):
                with _explained(f"cannot copy this earlier release's ledger to {gettempdir()}, to read it there"):
                    copy = Path(stack.enter_context(TemporaryDirectory(prefix="signalbox-")), "ledger.db")
                    _copy(config, ledger, copy)
                config = config.model_copy(update={"database_url": f"sqlite:///{copy}"})
        yield stack.enter_context(open_ledger(config))


def restore(config: Config, file: Path, *, is_move: bool) -> Restored:
    """All or nothing, and only into a ledger that holds no work."""
    with _explained(f"cannot restore {file}"):
        _readable(file)
        if (own := config.sqlite_file) and own.exists() and file.samefile(own):
            raise Problem(f"{file} is the ledger that this config uses; set database_url to where it should go")
        if is_move:
            moving.refuse_second_move(file)
        with (
            open_ledger(config, require=_require_no_work) as ledger,
            TemporaryDirectory(dir=config.data_dir, prefix="restoring-") as folder,
        ):
            draft = Path(folder, "ledger.db")
            with _opened(draft) as engine:
                with moving.retiring(file) if is_move else nullcontext(False) as is_retired:
                    _copy_file(file, draft)
                    summary = _checked(draft, str(file))
                    migrations.upgrade(engine)
                # Outside that block: a commit can fail and still have happened, so the file must stay retired.
                unfinished, is_paused = ledger.commit(_take_over, engine, is_move=is_move)
        if is_retired:
            moving.finish(file)
    return Restored(summary, unfinished, is_paused, is_retired)


def _take_over(db: Session, backup: Engine, *, is_move: bool) -> tuple[list[str], bool]:
    target = writing_connection(db)
    _require_no_work(target)
    with backup.connect() as source:
        copy_rows(source, target)
    unfinished = [] if is_move else pause_after_restore(db)
    return unfinished, pause.current(db) is not None


def _require_no_work(connection: Connection) -> None:
    present = inspect(connection).get_table_names()
    tables = (table for table in (Ticket, StoredEvent, Fact) if table.__tablename__ in present)
    if any(connection.scalar(select(func.count()).select_from(table)) for table in tables):
        raise Problem("this ledger is in use; restore into an empty database, or move ledger.db* aside first")


def _readable(file: Path) -> Path:
    """SQLite would create a missing file, and gives no plain reason for one that it cannot read."""
    file.open("rb").close()
    return file


def _copy(config: Config, ledger: Ledger, target: Path) -> None:
    if config.sqlite_file:
        _copy_file(_readable(config.sqlite_file), target)
    else:
        _copy_server(ledger.engine, target)


def _copy_file(source: Path, target: Path) -> None:
    """Through SQLite, which takes one moment's state, the write-ahead log included."""
    real = source.resolve()  # the log is beside a link's target
    if os.access(real.parent, os.W_OK) and not os.access(real, os.W_OK) and not moving.has_log(real):
        # SQLite would make a log that it cannot remove, and that then passes for a daemon's.
        before = real.stat().st_mtime_ns
        shutil.copyfile(real, target)
        if moving.has_log(real) or real.stat().st_mtime_ns != before:
            raise Problem(f"another process opened {source} while it was being copied; try again")
        return
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        try:
            original.backup(copy)
        except sqlite3.OperationalError as error:
            codes = (sqlite3.SQLITE_READONLY_DIRECTORY, sqlite3.SQLITE_CANTOPEN)
            if error.sqlite_errorcode not in codes or os.access(real.parent, os.W_OK):
                raise
            fix = f"run this as a user who can write {real.parent}, or use a copy of {real}* in a writable folder"
            raise Problem(f"to read {source}, SQLite has to make files beside it; {fix}") from None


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
