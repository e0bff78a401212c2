"""Runs turns for a pump, and decides what each kind of failure costs the ticket."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

import structlog
from sqlalchemy.orm import Session

from adapters.llm.messages import Model, ModelFailure
from adapters.text import one_line
from tickets import errands, leases, turns
from tickets.leases import Lease
from tickets.ledger import Ledger, Work
from tickets.schema import Ticket
from tickets.settings import Timing
from tickets.states import ErrandKind, Parked
from worker.journal import Journal
from worker.loop import Turn
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.choose import choose_engine
from worker.settings import WorkerSettings
from worker.workbench import Workbench
from worker.workspace import MirrorMissing, Workspace

log = structlog.get_logger()


@dataclass
class TurnJob:
    name: str
    ledger: Ledger
    model: Model
    data_dir: Path
    settings: WorkerSettings
    timing: Timing
    only: int | None = None
    work: Work = Work.TURNS
    _engine: Engine | None = None
    _last_seen: set[str] = field(default_factory=set)
    _choosing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def claim(self, db: Session, limit: int) -> list[Lease[Ticket]]:
        return turns.claim(db, limit, self.timing.lease_seconds, self.only)

    async def handle(self, lease: Lease[Ticket]) -> None:
        """Everything that a turn knows comes from the ledger, and nothing is kept for the next."""
        if lease.attempt > 1:
            await self.remove_orphans()  # a dead turn's command could still be writing the workspace
        ticket = await self.ledger.read(Session.get_one, Ticket, lease.id)
        workspace = Workspace(self.data_dir / "workspaces" / f"{ticket.name}-{ticket.key[:8]}")
        bench = Workbench(turns.turn_name(ticket.id, lease.epoch), workspace, self.engine)
        try:
            try:
                await Turn(self.name, self.ledger, Journal(lease), bench, self.model, self.settings, self.timing).run()
            finally:
                await bench.close()
        except (ModelFailure, MirrorMissing, SandboxError) as error:
            log.warning("turn.failed", ticket=ticket.name, error=error)
            await self.ledger.write(self.record_error, lease, error)

    def record_error(self, db: Session, lease: Lease[Ticket], error: Exception) -> None:
        ticket = leases.hold(db, lease)
        problem = one_line(str(error) or type(error).__name__, 400)
        if isinstance(error, MirrorMissing):
            errands.ask(db, ticket, ErrandKind.CHECKOUT)
        if not isinstance(error, ModelFailure):
            turns.retry_later(db, ticket, problem, self.timing)
        elif error.passing:
            turns.retry_later(db, ticket, problem, self.timing, error.retry_after)
        else:
            turns.park(db, ticket, Parked.STUCK, f"The model cannot be used. {problem}")

    async def engine(self) -> Engine:
        """Chosen at first use, and again after a failure, so that installing a sandbox needs no restart."""
        async with self._choosing:
            self._engine = self._engine or await choose_engine(self.settings, self.data_dir)
            return self._engine

    async def remove_orphans(self) -> None:
        try:
            engine = await self.engine()
            # Listed before the ledger is read, so that a sandbox made in between is not taken for an orphan.
            existing = set(await engine.existing())
            # One that belongs to no turn is another process trying its engine out, and gets until the next sweep.
            spared = {name for name in existing - self._last_seen if not name.startswith("T-")}
            self._last_seen = existing
            if existing and (orphans := existing - spared - await self.ledger.read(turns.running)):
                await engine.remove(orphans)
                log.info("sandbox.orphans_removed", names=", ".join(sorted(orphans)))
        except SandboxError as error:
            log.debug("sandbox.not_swept", error=error)

    async def close(self) -> None:
        if self._engine:
            await self._engine.close()
