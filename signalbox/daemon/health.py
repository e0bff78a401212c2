"""Whether this process can do its work: its disk has room, and its ledger is still one that it knows."""

import asyncio
import socket
from contextlib import suppress

import structlog
from sqlalchemy.orm import Session

import migrations
from adapters.disk import MB, DiskSpace
from signalbox.config.model import Config
from tickets.core import alarms
from tickets.db.ledger import Ledger, LedgerUnavailable, Work

log = structlog.get_logger()

_LOOK_SECONDS = 2
_OUTDATED = "a newer Signalbox has upgraded the ledger; upgrade this one"
_NEED_ROOM = (Work.TURNS, Work.JOBS)


class Health:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._ledger, self._data_dir = ledger, config.data_dir
        # Routers share their alarms, and no disk.
        self._machine = socket.gethostname() if config.redis_url else ""
        self._revisions = migrations.known_revisions()
        self._is_outdated = False

    def allows(self, work: Work) -> bool:
        """Commands, replies and routing go on while the disk is full, since they need only the ledger."""
        return not (self._is_outdated or (work in _NEED_ROOM and DiskSpace.of(self._data_dir).is_full))

    async def trouble(self) -> str | None:
        """Fit for anyone to read, so it names no path."""
        try:
            await self._ledger.read(self._check_schema)
        except LedgerUnavailable:
            return "the database is unavailable"
        if self._is_outdated:
            return _OUTDATED
        if DiskSpace.of(self._data_dir).is_full:
            return "the disk is full"
        return "the database's disk is full" if self._ledger.was_full_lately else None

    async def watch(self) -> None:
        """Until it is cancelled."""
        before, is_raised = DiskSpace.of(self._data_dir), None
        while True:
            if reserve := self._ledger.reserve:
                await asyncio.to_thread(reserve.fill)
            await asyncio.sleep(_LOOK_SECONDS)
            space = DiskSpace.of(self._data_dir)
            with suppress(LedgerUnavailable):
                await self._ledger.read(self._check_schema)
                # Twice in a row, since a command that fills the disk is dealt with in a moment.
                if space.is_nearly_full == before.is_nearly_full != is_raised:
                    await self._set_alarm(space)
                    is_raised = space.is_nearly_full
            if before.is_full and not space.is_full:
                for work in _NEED_ROOM:
                    self._ledger.wake(work)
            before = space

    def _check_schema(self, db: Session) -> None:
        is_outdated = migrations.revision_of(db.connection()) not in self._revisions
        if is_outdated and not self._is_outdated:
            log.warning("daemon.takes_no_work", reason=_OUTDATED)
        self._is_outdated = is_outdated

    async def _set_alarm(self, space: DiskSpace) -> None:
        key = alarms.DISK + self._machine
        if space.is_nearly_full:
            title = f"The disk{self._machine and ' of '}{self._machine} is {'' if space.is_full else 'nearly '}full"
            files = space.free_files < 2 * space.floor_files
            left = f"room for {space.free_files:,} more files" if files else f"{space.free // MB} MB free"
            floor = f"{space.floor_files:,}" if files else f"{space.floor // MB} MB"
            text = f"The disk of {self._data_dir} has {left}. Below {floor}, tickets wait until you make room on it."
            await self._ledger.write(alarms.raise_once, key, title, text)
        elif await self._ledger.read(alarms.active, key):
            await self._ledger.write(alarms.clear, key)
