"""Keeping a SQLite ledger from running beside the copy that it was moved to."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from signalbox.problem import Problem

_NOTICE = "Signalbox refuses the ledger beside this file, because `signalbox restore --move` copied it elsewhere.\n"


def require_closed(file: Path) -> None:
    """With a write-ahead log, every connection holds a shared lock for as long as it lives."""
    has_log = _beside(file, "-wal").exists()  # the last connection to close removes it
    try:
        with closing(sqlite3.connect(file, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            why = "is open in another process, which would carry on beside the copy; stop the daemon"
            raise Problem(f"{file} {why}") from None
        if has_log:  # only a writer can try for the lock
            raise Problem(f"{file} may be open in another process; run this as a user who can write it") from None


def retire(file: Path) -> bool:
    """Returns whether it did. Only a daemon's ledger has a write-ahead log; a backup is left as it is."""
    with closing(sqlite3.connect(file, timeout=0)) as connection:
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            return False
    try:
        with _marker(file).open("w") as marker:
            marker.write(_NOTICE)
            marker.flush()
            os.fsync(marker.fileno())
    except OSError:
        return False
    return True


def refuse_retired(file: Path) -> None:
    marker = _marker(file)
    if os.path.exists(marker):  # noqa: PTH110 - Path.exists raises in a folder that this user may not enter
        fix = f"set database_url to that database, or delete {marker} if no daemon has run on it"
        raise Problem(f"{file} was moved to another database, whose work it would repeat; {fix}")


def _marker(file: Path) -> Path:
    return _beside(file, ".moved")


def _beside(file: Path, suffix: str) -> Path:
    return Path(f"{file.resolve()}{suffix}")
