"""Making up for time that the machine spent asleep or offline, so that nothing gives up because of it."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta

import structlog
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from adapters import clock
from adapters.availability import AVAILABILITY
from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.models.settings import Timing
from tickets.models.states import JobKind, JobState, WriteState
from tickets.models.tables import Job, Leased, Outgoing, PeriodicTask
from tickets.queue import leases, periodic

log = structlog.get_logger()

_LONGEST_PAUSE = 60
# For an approval that was given in time to be read, before its request expires.
_EXPIRY_GRACE_SECONDS = 3600
_EDGE_SECONDS = 2
# A router that is awake runs some periodic task within this: the poll of the schedules, if nothing else.
_USUAL_GAP_SECONDS = 330


def defer_for_downtime(row: Leased, timing: Timing, at_least: float | None = None) -> bool:
    """For a failure that the network could explain. If the machine is away, postpones the row at no attempt."""
    if (away := AVAILABILITY.away_for()) is None:
        return False
    was_due_at = row.due_at
    row.attempts = max(row.attempts - 1, 0)
    leases.postpone(row, max(min(away / 10, _LONGEST_PAUSE), timing.retry_seconds, at_least or 0))
    row.due_at = max(row.due_at, was_due_at)  # a write that may be on its way must still be waited for
    if isinstance(row, Job):
        row.created_at += row.due_at - was_due_at
    return True


def make_up_for_sleep(db: Session, seconds: float, timing: Timing, roots: Collection[str]) -> None:
    if unwatched := _unwatched(db, seconds):
        _extend_waits(db, unwatched)
    # A request that was leaving as the machine stopped can arrive now, so it is not looked for yet.
    landed_by = clock.after(timing.send_seconds)
    leaving = update(Outgoing).where(Outgoing.state == WriteState.SENDING, Outgoing.due_at < landed_by)
    db.execute(leaving.values(due_at=landed_by))
    periodic.start(db, roots)


def _unwatched(db: Session, slept: float) -> float:
    """How much of a sleep was lost. None of it, if another router kept running periodic tasks."""
    # A run at either edge of the sleep may be this router's own.
    meanwhile = PeriodicTask.read_until.between(clock.after(_EDGE_SECONDS - slept), clock.after(-_EDGE_SECONDS))
    last_read = db.scalar(select(func.max(PeriodicTask.read_until)).where(meanwhile))
    if last_read is None:
        return slept
    since = (clock.now() - last_read).total_seconds()
    return since if since > _USUAL_GAP_SECONDS else 0


def _extend_waits(db: Session, seconds: float) -> None:
    now = clock.now()
    waiting = select(Job).where(Job.state == JobState.OPEN).order_by(Job.id)
    for job in db.scalars(waiting.with_for_update(key_share=True)).all():
        if job.kind is JobKind.EXPIRE_GATE:
            job.due_at = max(job.due_at, clock.after(_EXPIRY_GRACE_SECONDS))
        else:  # its patience is counted from when it was asked for
            job.created_at = min(job.created_at + timedelta(seconds=seconds), now)
            job.due_at = max(job.due_at, now)


class DowntimeMonitor:
    """Notices each return from sleep or from being offline."""

    def __init__(self, ledger: Ledger, timing: Timing) -> None:
        self.roots: Collection[str] = ()  # of the periodic tasks that this process runs
        self.on_waking: list[Callable[[], None]] = []
        self.on_reconnecting: list[Callable[[], None]] = []
        self.before_catching_up: Callable[[], object] = lambda: None  # once back online; it may block
        self._ledger = ledger
        self._timing = timing
        self._owed = 0.0
        self._making_up = asyncio.Lock()

    async def run(self) -> None:
        """Until it is cancelled."""
        AVAILABILITY.watch(sleep_seconds=self._timing.sleep_seconds, offline_seconds=self._timing.offline_hours * 3600)
        tick = min(self._timing.sleep_seconds / 4, 1)
        beating = asyncio.create_task(_beat(tick))
        try:
            while True:
                with suppress(LedgerUnavailable):
                    await self.make_up()
                await asyncio.sleep(tick)
        finally:
            beating.cancel()
            AVAILABILITY.watch(sleep_seconds=None)

    async def make_up(self) -> None:
        """Must come before each claim, or work could be judged by the time that was lost."""
        slept, is_back = AVAILABILITY.take_news()
        if slept or is_back:
            log.info("machine.woke" if slept else "machine.online", **({"seconds": round(slept)} if slept else {}))
            self._owed += slept
            for listener in self.on_waking if slept else self.on_reconnecting:
                listener()
        async with self._making_up:
            if is_back:
                await asyncio.to_thread(self.before_catching_up)
            if owed := self._owed:
                await self._ledger.write(make_up_for_sleep, owed, self._timing, self.roots)
                self._owed -= owed
            elif is_back:
                await self._ledger.write(periodic.start, self.roots)


async def _beat(seconds: float) -> None:
    """On its own, so that a wait for the database is not taken for sleep."""
    while True:
        AVAILABILITY.tick()
        await asyncio.sleep(seconds)
