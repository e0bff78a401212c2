"""One turn, in a process that RQ forked for it."""

import asyncio
from contextlib import closing, suppress
from dataclasses import dataclass

import structlog
from sqlalchemy.orm import Session

from signalbox.config import repo_tables
from signalbox.config.model import load_config
from signalbox.daemon.worker import turn_job
from signalbox.errors import Problem
from signalbox.fleet import turn_locks
from signalbox.fleet.context import Post
from signalbox.fleet.notifications import Nudger
from signalbox.storage.opening import connect_ledger
from tickets.core import repositories
from tickets.db.ledger import Ledger, LedgerUnavailable, Work
from tickets.db.live_config import InForce
from tickets.intake import policies
from tickets.intake.policies import Adoption
from tickets.models.tables import Ticket
from tickets.queue import clocks
from tickets.queue.consumer import Pump
from tickets.queue.leases import Lease, LeaseLost
from tickets.runs import turns
from worker.job import TurnJob

log = structlog.get_logger()

_POLICY_SECONDS = 1
# For an earlier turn that has only just lost its lease to end its commands by itself.
_WIND_UP_SECONDS = 1


async def wake(post: Post, ticket_id: int) -> None:
    config, stopping = post.config, post.lifeline.as_event()
    with closing(connect_ledger(config)) as ledger:
        in_force = InForce(config.observing(), config.budgets, config.repos)
        followed = await _catch_up(ledger, in_force)
        if followed and followed.repos is not None:  # the turn keeps these to its end
            in_force.replace(in_force.policy, in_force.budgets, repo_tables.followed(followed.repos, _own_repos(post)))
        await ledger.read(repositories.refresh, in_force)
        job, nudger = turn_job(config, ledger, in_force), Nudger(post.redis_url, ledger)
        pump = Pump(ledger, _OneTurn(post, ticket_id, job), slots=1, lease_seconds=config.timing.lease_seconds)
        following = asyncio.create_task(_follow_policy(ledger, in_force, followed))
        try:
            await pump.run_once(stopping)
        finally:
            following.cancel()
            await nudger.close()
            await job.close()


@dataclass
class _OneTurn:
    post: Post
    ticket_id: int
    job: TurnJob
    work: Work = Work.TURNS

    def claim(self, db: Session, limit: int) -> list[Lease[Ticket]]:
        return turns.claim_on(db, self.post.name, self.ticket_id, self.post.config.timing.lease_seconds)

    async def handle(self, lease: Lease[Ticket]) -> None:
        data_dir = self.post.config.data_dir
        with turn_locks.occupy(data_dir, lease.id, lease.epoch):
            for stall in turn_locks.others(data_dir):
                if stall.ticket_id == lease.id and stall.epoch < lease.epoch:
                    await _wait_for(stall)
                    stall.evict()
                elif stall.ticket_id == lease.id and stall.is_occupied:
                    raise LeaseLost(stall.turn)
            await self.job.handle(lease)

    def record_error(self, db: Session, lease: Lease[Ticket], error: Exception) -> None:
        self.job.record_error(db, lease, error)


def _own_repos(post: Post) -> repo_tables.Tables:
    try:
        return load_config(post.config_file).repos
    except Problem as problem:
        log.warning("config.refused", error=str(problem), fix="tokens go to the registries that it listed at the start")
        return post.config.repos


async def _wait_for(stall: turn_locks.Stall) -> None:
    for _ in range(20):
        if stall.is_occupied:
            await asyncio.sleep(_WIND_UP_SECONDS / 20)


async def _follow_policy(ledger: Ledger, in_force: InForce, followed: Adoption | None) -> None:
    while True:
        await asyncio.sleep(_POLICY_SECONDS)
        with suppress(LedgerUnavailable):
            followed = await _catch_up(ledger, in_force, followed)


async def _catch_up(ledger: Ledger, in_force: InForce, followed: Adoption | None = None) -> Adoption | None:
    """A host works by the ledger's time, and under what a router last took into force, whatever its own file says."""
    await ledger.read(clocks.follow)
    newest = await ledger.read(policies.last_adoption, unless=followed)
    if newest and newest.policy:
        in_force.replace(newest.policy, newest.budgets or in_force.budgets)
    return newest or followed
