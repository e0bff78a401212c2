"""A router's part: it sends wake-ups for as many tickets as there are free slots, so the queue itself stays in SQL."""

import asyncio
import time
from contextlib import suppress

import structlog
from redis import RedisError
from redis.exceptions import LockError
from sqlalchemy.orm import Session

from adapters import clock
from signalbox.fleet import pubsub, wakeups
from signalbox.fleet.placement import MAX_WAKEUPS, Placement
from tickets.core import alarms
from tickets.db.ledger import Ledger, LedgerUnavailable, Work
from tickets.models.settings import Timing
from tickets.queue import hosts, scheduler
from tickets.queue.notifier import POLL_SECONDS

log = structlog.get_logger()

_LOCK = "signalbox:dispatch"
_LOCK_SECONDS = 2


class Dispatcher:
    def __init__(self, url: str, ledger: Ledger, timing: Timing, repo_slots: int | None) -> None:
        self._url = url
        self._redis = wakeups.connect(url)
        self._ledger = ledger
        self._timing = timing
        self._repo_slots = repo_slots
        self._interrupted_at = float("-inf")
        self._down_since: float | None = None
        self._may_have_alarm = True  # from before a restart

    async def run(self, stopping: asyncio.Event) -> None:
        loop, wake = asyncio.get_running_loop(), asyncio.Event()
        self._ledger.on(Work.TURNS, lambda: loop.is_closed() or loop.call_soon_threadsafe(wake.set))
        listening = asyncio.create_task(pubsub.listen(self._url, self._ledger))
        stopper = asyncio.create_task(stopping.wait())
        stopper.add_done_callback(lambda _: wake.set())
        try:
            while not stopping.is_set():
                wake.clear()
                await asyncio.to_thread(self._round)
                with suppress(TimeoutError):
                    await asyncio.wait_for(wake.wait(), POLL_SECONDS)
        finally:
            listening.cancel()
            stopper.cancel()
            await asyncio.gather(listening, stopper, return_exceptions=True)
            self._redis.close()

    def _round(self) -> None:
        try:
            try:
                # One router at a time, or two could each fill the same slot. Losing the lock costs only that.
                with suppress(LockError), self._redis.lock(_LOCK, _LOCK_SECONDS, 0.01, blocking_timeout=POLL_SECONDS):
                    self._wake()
            except RedisError as error:
                self._note_outage(error)
            else:
                self._note_recovery()
        except LedgerUnavailable:
            self._interrupted_at = time.monotonic()

    def _wake(self) -> None:
        slots, waiting = self._ledger.query(_look)
        patience = self._timing.lease_seconds / 5
        placement = Placement(
            slots,
            scheduler.share_of(sum(slots.values()), self._repo_slots),
            affinity_cutoff=clock.after(-patience),
            trusts_heartbeats=time.monotonic() - self._interrupted_at > self._timing.host_seconds,
            tallies=wakeups.tallies(self._redis, waiting.waiting),
        )
        for ticket, host in placement.plan(waiting, wakeups.unanswered(self._redis, waiting.waiting)):
            if placement.tallies[ticket][host] == MAX_WAKEUPS - 1:
                fix = "if this goes on, read that host's log, and check that its redis_url is this router's"
                log.warning("host.did_not_answer", host=host, ticket=f"T-{ticket.id}", fix=fix)
            wakeups.wake(self._redis, host, ticket, patience)

    def _note_outage(self, error: RedisError) -> None:
        self._interrupted_at = now = time.monotonic()
        if self._down_since is None:
            self._down_since, self._may_have_alarm = now, False
            log.warning("redis.unavailable", error=error, fix="no turn starts until it is back, and nothing is lost")
        elif not self._may_have_alarm and now - self._down_since > self._timing.lease_seconds:
            text = f"No turn starts until it is back, and nothing is lost. Check the server and redis_url. {error}"
            self._ledger.commit(alarms.raise_once, hosts.REDIS_ALARM, "Redis cannot be used", text)
            self._may_have_alarm = True

    def _note_recovery(self) -> None:
        if self._down_since is not None:
            log.info("redis.available")
        if self._down_since is not None or self._may_have_alarm:
            self._ledger.commit(alarms.clear, hosts.REDIS_ALARM)
        self._down_since, self._may_have_alarm = None, False


def _look(db: Session) -> tuple[dict[str, int], scheduler.Scheduler]:
    slots = hosts.slots(db)
    return slots, scheduler.read(db, sum(slots.values()))
