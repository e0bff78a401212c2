"""Runs turns for a consumer, and decides what each kind of failure costs the ticket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import structlog
from sqlalchemy.orm import Session

from adapters.disk import MB, DiskFull, DiskSpace
from adapters.llm import meter
from adapters.llm.messages import ModelFailure, ToolResult, Usage
from adapters.llm.meter import Meter
from adapters.redaction import register_secret
from tickets.budgets import usage
from tickets.core import alarms, audit
from tickets.db.ledger import LedgerUnavailable, Work
from tickets.models.states import JobKind
from tickets.models.tables import Ticket
from tickets.queue import jobs, leases, model_outages, scheduler
from tickets.queue.leases import Lease
from tickets.runs import transcript, turns
from worker.agent.builtin import BuiltinAgent
from worker.agent.loop import AgentFactory
from worker.context.history import History
from worker.dependencies import WorkerDeps
from worker.environment import Environment
from worker.journal.base import INTERRUPTED, NOT_RUN, TurnClock
from worker.journal.lead import LeadJournal
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.network.privacy import mark_outsider
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.choose import choose_engine
from worker.sandbox.quota import Quota
from worker.setup.builder import Builder
from worker.setup.cache import Cache
from worker.setup.reports import LedgerJournal
from worker.setup.resolver import RecipeResolver
from worker.setup.settings import BuildSettings
from worker.setup.sync import Setup
from worker.setup.terminal import Terminal
from worker.tools.outcome import mark_ticket
from worker.turn.session import TurnSession
from worker.workspace import retention
from worker.workspace.checkout import MirrorMissing, Workspace
from worker.workspace.commits import Commits

log = structlog.get_logger()


@dataclass
class TurnHandler:
    deps: WorkerDeps
    settings_for: Callable[[str], Awaitable[BuildSettings]]  # a ticket's repository, as the config has it now
    only: int | None = None
    terminal: Terminal | None = None
    agents: AgentFactory = BuiltinAgent
    work: Work = Work.TURNS
    _engine: Engine | None = None
    _last_seen: set[str] = field(default_factory=set)
    _choosing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self._recipes = RecipeResolver(self.deps.config.worker, self.deps.data_dir, self.engine)
        if search := self.deps.config.web.search:
            register_secret(search.api_key)

    def claim(self, db: Session, limit: int) -> list[Lease[Ticket]]:
        worker = self.deps.config.worker
        share = scheduler.share_of(worker.slots, worker.repo_slots)
        return turns.claim(db, limit, self.deps.timing.lease_seconds, self.only, share)

    async def handle(self, lease: Lease[Ticket]) -> None:
        """Everything that a turn knows comes from the ledger, and nothing is kept for the next."""
        if lease.attempt > 1:
            await self.remove_orphans()  # a dead turn's command could still be writing the workspace
        deps = self.deps
        ticket = await deps.ledger.read(Session.get_one, Ticket, lease.id)
        async with retention.locked(deps.workspaces, ticket):  # a sweep that comes later finds the ticket running
            pass
        run_id = await deps.ledger.read(transcript.lead_run, ticket.id)
        journal = LeadJournal(TurnClock(lease, deps.live_config), run_id)
        history = await deps.ledger.write(journal.open_run)
        meter.current.set(self._meter_for(journal.clock, history))
        fetch = Commits(deps, ticket, ticket.repo).with_local_commits if ticket.repo else None
        workspace = Workspace(retention.folder_of(deps.workspaces, ticket), deps.config.workspaces, fetch=fetch)
        build = await self.settings_for(ticket.repo) if ticket.repo else BuildSettings()
        environment = self._environment_for(ticket, lease, workspace, build)
        try:
            try:
                await TurnSession(deps, journal, history, environment, self.agents).run(ticket)
            finally:
                await environment.close()
        except (ModelFailure, MirrorMissing, SandboxError, DiskFull) as error:
            log.warning("turn.failed", ticket=ticket.name, error=error)
            await model_outages.examine(error, lease.attempt, turns.RETRY.attempts)
            await self.deps.ledger.write(self.record_error, lease, error)

    def _meter_for(self, clock: TurnClock, history: History) -> Meter:
        async def record(used: Usage, purpose: str) -> None:
            await self.deps.ledger.write(usage.record_cut_off, used, purpose, clock.lease.id)

        last = history.recent[-1] if history.recent else None
        was_in_a_tool = isinstance(last, ToolResult) and last.text in (INTERRUPTED, NOT_RUN)
        return Meter(record, clock.lease.is_rescue and not was_in_a_tool, clock.leave_uncharged)

    def _environment_for(
        self, ticket: Ticket, lease: Lease[Ticket], workspace: Workspace, build: BuildSettings
    ) -> Environment:
        deps, repo, name = self.deps, (ticket.repo or "").lower(), turns.turn_name(ticket.id, lease.epoch)
        web, worker = deps.config.web, deps.config.worker
        allowlist = Allowlist(web, build.egress, build.registries)
        egress = Egress(name, web, allowlist, lambda: deps.ledger.write(mark_ticket, ticket.id, mark_outsider))
        quota = Quota(workspace.root, worker, partial(self._report_overflow, ticket.id))
        builder = Builder(repo, build, worker, self.engine, self.terminal, quota)
        cache, journal = Cache(deps.data_dir, worker.setup_cache_mb * MB), LedgerJournal(deps, lease)
        return Environment(name, workspace, egress, Setup(builder, self._recipes, cache, workspace.root.name, journal))

    async def _report_overflow(self, ticket_id: int, why: str) -> None:
        def note(db: Session, ticket: Ticket) -> None:
            audit.record(db, ticket, audit.WORKER, "disk.exceeded", by=why)
            alarms.note_repair(db, ticket, f"{ticket.name} wrote too much", f"Its commands were killed by {why}.")

        with suppress(LedgerUnavailable):
            await self.deps.ledger.write(mark_ticket, ticket_id, note)

    def record_error(self, db: Session, lease: Lease[Ticket], error: Exception) -> None:
        ticket = leases.hold(db, lease)
        if DiskSpace.of(self.deps.data_dir).is_full and not self.terminal:  # it is claimed again when there is room
            leases.give_back(db, lease)
            return
        if isinstance(error, MirrorMissing):
            jobs.ask(db, ticket, JobKind.CHECKOUT)
        turns.record_failure(db, ticket, error, self.deps.timing, at_terminal=bool(self.only))

    async def engine(self) -> Engine:
        """Chosen at first use, and again after a failure, so that installing a sandbox needs no restart."""
        async with self._choosing:
            self._engine = self._engine or await choose_engine(self.deps.config.worker, self.deps.data_dir)
            return self._engine

    async def remove_orphans(self) -> None:
        try:
            engine = await self.engine()
            # Listed before the ledger is read, so that a sandbox made in between is not taken for an orphan.
            existing = set(await engine.existing())
            # One that belongs to no turn is another process trying its engine out, and gets until the next sweep.
            spared = {name for name in existing - self._last_seen if not name.startswith("T-")}
            self._last_seen = existing
            running = await self.deps.ledger.read(turns.running) if existing else set()
            if orphans := {name for name in existing - spared if turns.turn_of(name) not in running}:
                await engine.remove(orphans)
                log.info("sandbox.orphans_removed", names=", ".join(sorted(orphans)))
        except SandboxError as error:
            log.debug("sandbox.not_swept", error=error)

    async def close(self) -> None:
        if self._engine:
            await self._engine.close()
