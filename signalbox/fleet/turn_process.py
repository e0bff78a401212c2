"""One turn, in a process that RQ forked for it."""

import asyncio
from contextlib import closing, suppress
from dataclasses import dataclass

import structlog
from sqlalchemy.orm import Session

from signalbox.config import repo_tables
from signalbox.config.model import load_config
from signalbox.daemon.worker import turn_handler
from signalbox.errors import Problem
from signalbox.fleet import turn_locks
from signalbox.fleet.context import HostContext
from signalbox.fleet.pubsub import Publisher
from signalbox.storage.opening import connect_ledger
from tickets.core import repositories
from tickets.db.ledger import Ledger, LedgerUnavailable, Work
from tickets.db.live_config import LiveConfig
from tickets.intake import policies
from tickets.intake.policies import Adoption
from tickets.models.tables import Ticket
from tickets.queue import clocks
from tickets.queue.consumer import Consumer
from tickets.queue.leases import Lease, LeaseLost
from tickets.runs import turns
from worker.turn.handler import TurnHandler

log = structlog.get_logger()

_POLICY_SECONDS = 1
# For an earlier turn that has only just lost its lease to end its commands by itself.
_WIND_UP_SECONDS = 1


async def wake(context: HostContext, ticket_id: int) -> None:
    config, stopping = context.config, context.shutdown_signal.as_event()
    with closing(connect_ledger(config)) as ledger:
        live_config = LiveConfig(config.observing(), config.budgets, config.repos)
        followed = await _catch_up(ledger, live_config)
        if followed and followed.repos is not None:  # the turn keeps these to its end
            live_config.replace(
                live_config.policy, live_config.budgets, repo_tables.followed(followed.repos, _own_repos(context))
            )
        await ledger.read(repositories.refresh, live_config)
        handler, publisher = turn_handler(config, ledger, live_config), Publisher(context.redis_url, ledger)
        consumer = Consumer(
            ledger, _OneTurn(context, ticket_id, handler), slots=1, lease_seconds=config.timing.lease_seconds
        )
        following = asyncio.create_task(_follow_policy(ledger, live_config, followed))
        try:
            await consumer.run_once(stopping)
        finally:
            following.cancel()
            await publisher.close()
            await handler.close()


@dataclass
class _OneTurn:
    context: HostContext
    ticket_id: int
    handler: TurnHandler
    work: Work = Work.TURNS

    def claim(self, db: Session, limit: int) -> list[Lease[Ticket]]:
        return turns.claim_on(db, self.context.name, self.ticket_id, self.context.config.timing.lease_seconds)

    async def handle(self, lease: Lease[Ticket]) -> None:
        data_dir = self.context.config.data_dir
        with turn_locks.hold(data_dir, lease.id, lease.epoch):
            for turn_lock in turn_locks.others(data_dir):
                if turn_lock.ticket_id == lease.id and turn_lock.epoch < lease.epoch:
                    await _wait_for(turn_lock)
                    turn_lock.evict()
                elif turn_lock.ticket_id == lease.id and turn_lock.is_held:
                    raise LeaseLost(turn_lock.turn)
            await self.handler.handle(lease)

    def record_error(self, db: Session, lease: Lease[Ticket], error: Exception) -> None:
        self.handler.record_error(db, lease, error)


def _own_repos(context: HostContext) -> repo_tables.Tables:
    try:
        return load_config(context.config_file).repos
    except Problem as problem:
        log.warning("config.refused", error=str(problem), fix="tokens go to the registries that it listed at the start")
        return context.config.repos


async def _wait_for(turn_lock: turn_locks.TurnLock) -> None:
    for _ in range(20):
        if turn_lock.is_held:
            await asyncio.sleep(_WIND_UP_SECONDS / 20)


async def _follow_policy(ledger: Ledger, live_config: LiveConfig, followed: Adoption | None) -> None:
    while True:
        await asyncio.sleep(_POLICY_SECONDS)
        with suppress(LedgerUnavailable):
            followed = await _catch_up(ledger, live_config, followed)


async def _catch_up(ledger: Ledger, live_config: LiveConfig, followed: Adoption | None = None) -> Adoption | None:
    """A host works by the ledger's time, and under what a router last took into force, whatever its own file says."""
    await ledger.read(clocks.follow)
    newest = await ledger.read(policies.last_adoption, unless=followed)
    if newest and newest.policy:
        live_config.replace(newest.policy, newest.budgets or live_config.budgets)
    return newest or followed
