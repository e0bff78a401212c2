"""The process that reports a host's health to the ledger, and cleans up its disk."""

import asyncio
import time
from contextlib import closing, suppress

import structlog
from redis import RedisError
from sqlalchemy.orm import Session

import migrations
from adapters.disk import DiskSpace
from signalbox.config import repo_tables
from signalbox.daemon.cleanup import run_cleanup
from signalbox.daemon.worker import turn_handler
from signalbox.errors import Problem
from signalbox.fleet import turn_locks, wakeups
from signalbox.fleet.context import HostContext
from signalbox.storage.opening import connect_ledger
from tickets.db import database
from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.db.live_config import LiveConfig
from tickets.intake import policies
from tickets.queue import clocks, hosts
from tickets.runs import turns
from worker.sandbox.base import SandboxError

log = structlog.get_logger()

_BEATS = 4  # within `host_seconds`, so that one slow write does not make the host look dead


async def run(context: HostContext) -> None:
    with closing(connect_ledger(context.config)) as ledger:
        await _Heartbeat(context, ledger).run(context.shutdown_signal.as_event())


class _Heartbeat:
    def __init__(self, context: HostContext, ledger: Ledger) -> None:
        self._context, self._config, self._ledger = context, context.config, ledger
        self._redis = wakeups.connect(context.redis_url)
        self._turns = turn_handler(
            context.config, ledger, LiveConfig(context.config.observing(), context.config.budgets)
        )
        self._revisions = migrations.known_revisions()
        self._sandbox_trouble: str | None = "starting"
        self._trouble: str | None = "starting"
        self._unleased_since: dict[turn_locks.TurnLock, float] = {}

    async def run(self, stopping: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            working = [
                tasks.create_task(each)
                for each in (self._watch(), run_cleanup(self._turns.deps, self._turns, stopping))
            ]
            await stopping.wait()
            for task in working:
                task.cancel()
        with suppress(LedgerUnavailable):
            await self._ledger.write(hosts.leave, self._context.name)
        await self._turns.close()

    async def _watch(self) -> None:
        await self._try_sandbox()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._beat())
            while True:
                await asyncio.sleep(self._config.timing.host_seconds)
                await self._try_sandbox()

    async def _try_sandbox(self) -> None:
        try:
            engine = await self._turns.engine()
            await engine.existing()  # an engine can stop after it was chosen
        except SandboxError as error:
            self._sandbox_trouble = f"it cannot run commands, because {error}"
        else:
            if self._sandbox_trouble:
                log.info("sandbox.ready", kind=engine.name, limits=engine.limits)
            self._sandbox_trouble = None

    async def _beat(self) -> None:
        slots, seconds = self._config.worker.slots, self._config.timing.host_seconds
        while True:
            try:
                trouble = self._sandbox_trouble or await asyncio.to_thread(self._find_trouble)
                await self._ledger.read(clocks.follow)
                await self._ledger.write(hosts.beat, self._context.name, slots, seconds, trouble)
                self._evict_overdue(await self._ledger.read(turns.running))
            except LedgerUnavailable as error:
                trouble = str(error)
            if trouble and trouble != self._trouble:
                log.warning("host.takes_no_work", host=self._context.name, reason=trouble)
            elif self._trouble and not trouble:
                log.info("host.ready", host=self._context.name, slots=slots)
            self._trouble = trouble
            await asyncio.sleep(seconds / _BEATS)

    def _find_trouble(self) -> str | None:
        """A host that took tickets and failed them would use up their attempts."""
        try:
            self._redis.ping()
            if DiskSpace.of(self._config.data_dir).is_full:
                return f"the disk of {self._config.data_dir} is full; make room on it"
        except RedisError as error:
            return f"it cannot use Redis ({error}); check the server and redis_url"
        except OSError as error:
            return f"{self._config.data_dir}: {error.strerror}; check its disk"
        return self._ledger.query(self._find_mismatch)

    def _find_mismatch(self, db: Session) -> str | None:
        if migrations.revision_of(db.connection()) not in self._revisions:
            return "a newer Signalbox has upgraded the ledger; upgrade this host"
        if database.clock_error(db.connection()) > self._config.timing.clock_seconds:
            return "its clock and the database's disagree, so it would misjudge leases; set both by NTP"
        if adopted := policies.last_adoption(db):
            if adopted.policy is None:
                return "it cannot read the policy that the routers use; give it their release and time zones"
            if model := self._config.model_copy(update={"budgets": adopted.budgets or self._config.budgets}).unpriced:
                return f"a budget in usd needs the price of {model}; add it to this host's config, and restart"
            try:
                repo_tables.parsed(adopted.repos or {})
            except Problem as problem:
                return str(problem)
        return None

    def _evict_overdue(self, running: set[str]) -> None:
        now = time.monotonic()
        unleased = (
            turn_lock for turn_lock in turn_locks.others(self._config.data_dir) if turn_lock.turn not in running
        )
        self._unleased_since = {turn_lock: self._unleased_since.get(turn_lock, now) for turn_lock in unleased}
        for turn_lock, since in self._unleased_since.items():
            if now - since > self._config.timing.lease_seconds:
                turn_lock.evict()
