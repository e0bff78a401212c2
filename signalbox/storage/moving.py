"""Keeping a SQLite ledger from running beside the copy that it was moved to."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from signalbox.errors import Problem

_BEGUN = "Signalbox refuses the ledger beside this file, because `signalbox restore --move` began to copy it.\n"
_FINISHED = "The move finished.\n"
_WAL_VERSIONS = b"\x02\x02"  # at offset 18 of the header


def refuse_second_move(file: Path) -> None:
    if _has_finished(file):
        fix = f"to use it as a backup, leave out --move, or delete {_marker(file)} if no daemon has run on that one"
        raise Problem(f"{file} has already been moved to another database; {fix}")


@contextmanager
def retiring(file: Path) -> Iterator[bool]:
    """Nothing runs on `file` from here on, unless the block fails. Yields False if it could not be marked so."""
    was_marked = _is_marked(file)
    if not was_marked and _is_a_daemons(file):
        _note(file, _BEGUN)  # first, so that whoever opens the file either holds its lock or sees the mark
    is_marked = _is_marked(file)
    try:
        _require_closed(file)
        yield is_marked
    except Exception:
        if is_marked and not was_marked:
            _marker(file).unlink(missing_ok=True)
        raise


def finish(file: Path) -> None:
    _note(file, _FINISHED)


def refuse_retired(file: Path) -> None:
    if not _is_marked(file):
        return
    if not file.exists():
        fix = f"set database_url to that database, or delete {_marker(file)} to have a new ledger here"
        raise Problem(f"the ledger at {file} was moved to another database; {fix}")
    otherwise = f"or delete {_marker(file)} if no daemon has run on it"
    if _has_finished(file):
        fix = f"set database_url to that database, {otherwise}"
        raise Problem(f"{file} was moved to another database, whose work it would repeat; {fix}")
    fix = f"set database_url to that database and run `signalbox restore --move` again, {otherwise}"
    raise Problem(f"{file} was being moved to another database, and may not have arrived; {fix}")


def is_open(file: Path) -> bool | None:
    """None if this user cannot tell. With a write-ahead log, every connection holds a shared lock while it lives."""
    if not has_log(file):
        return False
    try:
        with closing(sqlite3.connect(file, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError as error:  # only a writer can try for the lock
        return True if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else None
    return False


def has_log(file: Path) -> bool:
    """The last connection to close removes it, if it may write the file."""
    return _beside(file, "-wal").exists()


def _require_closed(file: Path) -> None:
    if (found := is_open(file)) is None:
        raise Problem(f"{file} may be open in another process; run this as a user who can write it")
    if found:
        raise Problem(f"{file} is open in another process, which would carry on beside the copy; stop the daemon")


def _is_a_daemons(file: Path) -> bool:
    """A backup has no write-ahead log. Asking SQLite would wait on the daemon's locks, or leave a log behind."""
    with file.open("rb") as opened:
        return opened.read(20)[18:] == _WAL_VERSIONS


def _note(file: Path, line: str) -> None:
    with suppress(OSError), _marker(file).open("a") as marker:
        marker.write(line)
        marker.flush()
        os.fsync(marker.fileno())


def _is_marked(file: Path) -> bool:
    return os.path.exists(_marker(file))  # noqa: PTH110 - Path.exists raises in a folder that this user may not enter


def _has_finished(file: Path) -> bool:
    try:
        return _FINISHED in _marker(file).read_text(errors="replace")
    except OSError:
        return False


def _marker(file: Path) -> Path:
    return _beside(file, ".moved")


def _beside(file: Path, suffix: str) -> Path:
    return Path(f"{file.resolve()}{suffix}")
