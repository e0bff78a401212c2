"""The turns that have a process on this host. One that has outlived its lease is killed.

The ledger fences what such a process would store, but it could still write the workspace, and it fills a slot.
"""

import fcntl
import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from tickets.runs.turns import turn_name

log = structlog.get_logger()

_NAME = re.compile(r"T-(\d+)\.(\d+)\.(\d+)", re.ASCII)


@dataclass(frozen=True)
class TurnLock:
    """An empty file, so that a full disk can hold it. Its lock shows that the process id is still that process's."""

    file: Path
    ticket_id: int
    epoch: int
    pid: int

    @property
    def turn(self) -> str:
        return turn_name(self.ticket_id, self.epoch)

    @property
    def is_held(self) -> bool:
        try:
            with self.file.open("rb") as file:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
        except FileNotFoundError:
            pass
        return False

    def evict(self) -> None:
        if self.is_held:
            log.warning("turn.evicted", turn=self.turn)
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)  # RQ gives each turn a process group
        self.file.unlink(missing_ok=True)


def others(data_dir: Path) -> list[TurnLock]:
    # Never our own: closing any copy of a file gives up this process's lock on it.
    named = ((file, _NAME.fullmatch(file.name)) for file in (data_dir / "turns").glob("T-*"))
    found = (TurnLock(file, *map(int, name.groups())) for file, name in named if name)
    return [turn_lock for turn_lock in found if turn_lock.pid != os.getpid()]


@contextmanager
def hold(data_dir: Path, ticket_id: int, epoch: int) -> Iterator[None]:
    path = data_dir / "turns" / f"{turn_name(ticket_id, epoch)}.{os.getpid()}"
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
