"""Claims leased rows, works on each in its own task, and keeps the leases alive meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Protocol

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from tickets.db.ledger import Ledger, LedgerUnavailable, Work, waits_for_room
from tickets.queue import leases
from tickets.queue.downtime import DowntimeMonitor
from tickets.queue.leases import Lease, LeaseLost, Row
from tickets.queue.notifier import POLL_SECONDS

_SPENDING = (Work.TURNS, Work.TRIAGE, Work.LEARNING)


class Handler(Protocol[Row]):
    work: Work

    def claim(self, db: Session, limit: int) -> list[Lease[Row]]: ...

    async def handle(self, lease: Lease[Row]) -> None:
        """Ends by finishing or postponing the row."""
        ...

    def record_error(self, db: Session, lease: Lease[Row], error: Exception) -> None:
        """Applies its `RetryPolicy`. Each handler has this transaction of its own, and so its own crash points."""
        ...


@dataclass
class _Running:
    task: asyncio.Task[None]
    renew_at: float = 0
    doubtful_at: datetime | None = None  # by the wall clock, which runs on while the machine sleeps
    alarm: asyncio.TimerHandle | None = None
    # Not `task.cancelling()`, which also counts the time-outs that the work sets for itself and then survives.
    is_ending: bool = False
    has_begun: bool = False

    def cancel(self) -> None:
        """At most once: a second cancellation would interrupt the clean-up that the first one started."""
        if self.has_begun and not self.is_ending:  # one that never began would not give its lease back
            self.task.cancel()
        self.is_ending = True

    def clear_alarm(self) -> None:
        if self.alarm:
            self.alarm.cancel()


class Consumer(Generic[Row]):
    def __init__(
        self,
        ledger: Ledger,
        handler: Handler[Row],
        *,
        slots: int,
        lease_seconds: float,
        grace_seconds: float = 0,
        monitor: DowntimeMonitor | None = None,
        allows: Callable[[Work], bool] = lambda _: True,
    ) -> None:
        self._ledger = ledger
        self._handler = handler
        self._slots = slots
        self._lease_seconds = lease_seconds
        self._grace_seconds = grace_seconds
        self._running: dict[Lease[Row], _Running] = {}
        self._wake = asyncio.Event()
        self._doubt = asyncio.Event()
        self._log = structlog.get_logger(work=handler.work.value)
        self._monitor = monitor
        self._allows = allows
        if monitor and not grace_seconds:  # work that is given time to finish is not safe to interrupt
            monitor.on_waking.append(self._start_over)

    async def run(self, stopping: asyncio.Event) -> None:
        """Claims whenever the ledger wakes it, so `notifier.run` must run beside it."""
        loop = asyncio.get_running_loop()
        self._ledger.on(self._handler.work, lambda: loop.is_closed() or loop.call_soon_threadsafe(self._wake.set))
        self._ledger.on(Work.LEASES, lambda: loop.is_closed() or loop.call_soon_threadsafe(self._doubt.set))
        async with self._attending(stopping, self._lease_seconds / 6):
            while not stopping.is_set():
                self._wake.clear()
                is_answered = await self._fill_slots()
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if is_answered else POLL_SECONDS):
                        await self._wake.wait()
            if self._running and self._grace_seconds:
                await asyncio.wait(self._tasks(), timeout=self._grace_seconds)

    async def run_once(self, stopping: asyncio.Event) -> None:
        """Claims a single time, and returns when that work has ended. It needs no notifier."""
        async with self._attending(stopping, min(POLL_SECONDS, self._lease_seconds / 6)):
            if not stopping.is_set():
                await self._fill_slots()
            while self._running and not stopping.is_set():
                await self._wake.wait()
                self._wake.clear()

    @asynccontextmanager
    async def _attending(self, stopping: asyncio.Event, check_seconds: float) -> AsyncIterator[None]:
        renewer = asyncio.create_task(self._keep_leases(check_seconds))
        stopper = asyncio.create_task(stopping.wait())
        stopper.add_done_callback(lambda _: self._wake.set())
        try:
            yield
        finally:
            renewer.cancel()
            stopper.cancel()
            for running in self._running.values():
                running.cancel()
            await asyncio.gather(renewer, stopper, *self._tasks(), return_exceptions=True)

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [running.task for running in self._running.values()]

    def _start_over(self) -> None:
        """After sleep its connections are dead, and waiting for each to time out would take minutes."""
        for running in self._running.values():
            running.cancel()

    def _claim(self, db: Session, limit: int, held: dict[Lease[Row], _Running]) -> list[Lease[Row]]:
        """Renews first what may have lapsed in a standstill, or the consumer would take its own work for a crash."""
        now = clock.now()
        doubtful = [lease for lease, running in held.items() if running.doubtful_at and running.doubtful_at <= now]
        leases.renew(db, doubtful, self._lease_seconds)
        return self._handler.claim(db, limit)

    async def _fill_slots(self) -> bool:
        """False if the ledger was unavailable, in which case nothing else may come to wake the consumer."""
        if len(self._running) >= self._slots or not self._allows(self._handler.work):
            return True
        try:
            if self._monitor:
                await self._monitor.make_up()
            asked_at = asyncio.get_running_loop().time()
            claimed = await self._ledger.write(self._claim, self._slots - len(self._running), dict(self._running))
        except LedgerUnavailable as error:
            self._log.warning("ledger.unavailable", error=error)
            return False
        for lease in claimed:
            self._running[lease] = _Running(asyncio.create_task(self._work_on(lease)))
            self._start_term(lease, asked_at)
        return True

    async def _work_on(self, lease: Lease[Row]) -> None:
        try:
            try:
                await self._handle(lease)
            except (LeaseLost, LedgerUnavailable, asyncio.CancelledError) as error:
                if isinstance(error, LedgerUnavailable):  # one with a full disk can still take the lease back
                    self._log.warning("ledger.unavailable", row=lease.id, error=error)
                await self._ledger.write(leases.give_back, lease)
            except Exception as error:
                self._log.exception("work.crashed", row=lease.id)
                await self._ledger.write(self._handler.record_error, lease, error)
        except Exception as error:
            self._log.warning("work.abandoned", row=lease.id, error=error)  # it is claimed again when its lease ends
        finally:
            self._running.pop(lease).clear_alarm()
            self._wake.set()

    async def _handle(self, lease: Lease[Row]) -> None:
        running = self._running[lease]
        if running.is_ending:
            raise asyncio.CancelledError
        running.has_begun = True
        waits_for_room.set(self._handler.work in _SPENDING)
        try:
            await self._handler.handle(lease)
        finally:
            waits_for_room.set(False)
            running.is_ending = True

    def _start_term(self, lease: Lease[Row], asked_at: float) -> None:
        """Work ends before its lease does, so that its commands are dead when another process takes over."""
        if running := self._running.get(lease):
            running.clear_alarm()
            running.renew_at = asked_at + self._lease_seconds / 3
            give_up_at = asked_at + 0.9 * self._lease_seconds
            running.doubtful_at = clock.after(give_up_at - asyncio.get_running_loop().time())
            running.alarm = asyncio.get_running_loop().call_at(give_up_at, self._give_up, lease)

    def _give_up(self, lease: Lease[Row]) -> None:
        self._log.warning("lease.not_renewed", row=lease.id)
        self._running[lease].cancel()

    async def _keep_leases(self, check_seconds: float) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(check_seconds):
                    await self._doubt.wait()
            self._doubt.clear()
            try:
                async with asyncio.timeout(self._lease_seconds):
                    await self._cancel_lost()
                    await self._renew_due()
            except Exception as error:
                if not isinstance(error, LedgerUnavailable | TimeoutError):
                    self._log.exception("lease.check_crashed")
                await asyncio.sleep(min(POLL_SECONDS, check_seconds))
                self._doubt.set()  # if the fault lasts, each lease's alarm ends its work

    async def _cancel_lost(self) -> None:
        if self._running:
            for lease in await self._ledger.read(leases.lost, list(self._running)):
                if running := self._running.get(lease):
                    running.cancel()

    async def _renew_due(self) -> None:
        now = asyncio.get_running_loop().time()
        if any(running.renew_at <= now for running in self._running.values()):  # all, so that they share one commit
            for lease in await self._ledger.write(leases.renew, list(self._running), self._lease_seconds):
                self._start_term(lease, now)
