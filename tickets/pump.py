"""Claims leased rows, works on each in its own task, and keeps the leases alive meanwhile."""

import asyncio
import time
from contextlib import suppress
from typing import Generic, Protocol

import structlog
from sqlalchemy.orm import Session

from tickets import leases
from tickets.leases import Lease, LeaseLost, Row
from tickets.ledger import Ledger, LedgerUnavailable, Work

log = structlog.get_logger()

# How soon the work of other processes, a stop included, is noticed.
POLL_SECONDS = 0.5


class Job(Protocol[Row]):
    work: Work

    def claim(self, db: Session, limit: int) -> list[Lease[Row]]: ...

    async def handle(self, lease: Lease[Row]) -> None:
        """Ends by finishing or postponing the row."""
        ...

    def record_error(self, db: Session, lease: Lease[Row], error: Exception) -> None:
        """Postpones the row, or gives up on it."""
        ...


class Pump(Generic[Row]):
    def __init__(
        self, ledger: Ledger, job: Job[Row], *, slots: int, lease_seconds: float, grace_seconds: float = 0
    ) -> None:
        self._ledger = ledger
        self._job = job
        self._slots = slots
        self._lease_seconds = lease_seconds
        self._grace_seconds = grace_seconds
        self._running: dict[Lease[Row], asyncio.Task[None]] = {}
        self._wake = asyncio.Event()

    async def run(self, stopping: asyncio.Event) -> None:
        loop = asyncio.get_running_loop()
        self._ledger.on(self._job.work, lambda: loop.is_closed() or loop.call_soon_threadsafe(self._wake.set))
        keeper = asyncio.create_task(self._keep_leases())
        stopper = asyncio.create_task(stopping.wait())
        stopper.add_done_callback(lambda _: self._wake.set())
        try:
            while not stopping.is_set():
                self._wake.clear()
                await self._claim()
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._wake.wait()
            if self._running and self._grace_seconds:
                await asyncio.wait(self._running.values(), timeout=self._grace_seconds)
        finally:
            for task in (keeper, stopper, *self._running.values()):
                _cancel_once(task)
            await asyncio.gather(keeper, stopper, *self._running.values(), return_exceptions=True)

    async def _claim(self) -> None:
        if len(self._running) >= self._slots:
            return
        try:
            claimed = await self._ledger.write(self._job.claim, self._slots - len(self._running))
        except LedgerUnavailable as error:
            log.warning("ledger.unavailable", work=self._job.work.name, error=error)
            return
        for lease in claimed:
            self._running[lease] = asyncio.create_task(self._work_on(lease))
        await asyncio.sleep(0)  # a task that is cancelled before it starts would never give its lease back

    async def _work_on(self, lease: Lease[Row]) -> None:
        fields = {"work": self._job.work.name.lower(), "row": lease.id}
        try:
            try:
                await self._job.handle(lease)
            except (LeaseLost, LedgerUnavailable, asyncio.CancelledError):
                await self._ledger.write(leases.give_back, lease)
            except Exception as error:
                log.exception("work.crashed", **fields)
                await self._ledger.write(self._job.record_error, lease, error)
        except Exception as error:
            log.warning("work.abandoned", error=error, **fields)  # its lease runs out, and it is claimed again
        finally:
            del self._running[lease]
            self._wake.set()

    async def _keep_leases(self) -> None:
        renewed_at = time.monotonic()
        while True:
            await asyncio.sleep(min(POLL_SECONDS, self._lease_seconds / 6))
            held, started = list(self._running), time.monotonic()
            try:
                # Give up before the lease does, so that our commands are dead when another process takes over.
                async with asyncio.timeout(renewed_at + 0.9 * self._lease_seconds - started):
                    lost = await self._ledger.read(leases.lost, held) if held else []
                    if not held:
                        renewed_at = started
                    elif started - renewed_at > self._lease_seconds / 3:
                        await self._ledger.write(leases.renew, held, self._lease_seconds)
                        renewed_at = started
            except LedgerUnavailable:
                continue
            except TimeoutError:
                log.warning("lease.not_renewed", work=self._job.work.name.lower(), rows=len(held))
                lost, renewed_at = held, time.monotonic()
            for lease in lost:
                if task := self._running.get(lease):
                    _cancel_once(task)


def _cancel_once(task: asyncio.Task[object]) -> None:
    """A second cancellation would interrupt the clean-up that the first one started."""
    if not task.cancelling():
        task.cancel()
