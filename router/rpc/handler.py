"""Answers one RPC call. A worker is waiting, so a failure that would take long to pass is the answer."""

import asyncio
from dataclasses import dataclass
from itertools import count
from typing import IO, Any

import structlog
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line
from router import failures
from router.dependencies import RouterDeps
from router.failures import Failure, TryLater
from router.rpc import Answerer, RpcResult, checks, commits, diffs, issues, review_threads, slack_thread
from router.rpc.linked import open_linked
from router.rpc.mounts import fetch_to_read
from router.rpc.submodules import recheck_submodules
from tickets.core import lifecycle
from tickets.core.links import OpenLinked
from tickets.db.ledger import LedgerFull, Refusal, Work
from tickets.models.tables import Ticket
from tickets.queue import leases, rpc, rpc_requests
from tickets.queue.leases import Lease
from tickets.queue.retries import RetryDecision, RetryPolicy
from tickets.queue.rpc import RpcCall, RpcRequest
from tickets.queue.rpc_requests import FetchCommits, SendCommits
from tickets.runs.mounts import FetchToRead, RecheckSubmodules

log = structlog.get_logger()

RETRY = RetryPolicy(attempts=3, on=lambda error: isinstance(error, TryLater), waits_for_network=False)
ANSWERERS: dict[type[RpcRequest[Any]], Answerer] = {
    FetchCommits: commits.fetch_commits,
    SendCommits: commits.send_commits,
    FetchToRead: fetch_to_read,
    RecheckSubmodules: recheck_submodules,
    OpenLinked: open_linked,
    rpc_requests.ReadIssue: issues.read_issue,
    rpc_requests.FindIssues: issues.find_issues,
    rpc_requests.ReadDiff: diffs.read_diff,
    rpc_requests.FindHunks: diffs.find_hunks,
    rpc_requests.ReadReviews: review_threads.read_reviews,
    rpc_requests.ReadChecks: checks.read_checks,
    rpc_requests.ReadSlackThread: slack_thread.read_slack_thread,
}


@dataclass
class RpcHandler:
    router: RouterDeps
    work: Work = Work.RPC

    def claim(self, db: Session, limit: int) -> list[Lease[RpcCall]]:
        return rpc.claim(db, limit, self.router.timing.lease_seconds, self.router.only)

    async def handle(self, lease: Lease[RpcCall]) -> None:
        ledger = self.router.ledger
        row = await ledger.read(Session.get, RpcCall, lease.id)
        if row is None:
            return
        ticket = await ledger.read(Session.get_one, Ticket, row.ticket_id)
        try:
            found = await self._answer(row, ticket)
            if found.file:
                await self._store(lease, found.file)
            await ledger.write(answer_call, lease, ticket.id, found)
        except (Failure, Refusal) as error:
            await ledger.write(self.record_error, lease, error)
        except LedgerFull:  # trying again would only fill it again
            await ledger.write(self.record_error, lease, Failure("The database's disk has no room for the answer."))

    def record_error(self, db: Session, lease: Lease[RpcCall], error: Exception) -> None:
        row = leases.hold(db, lease)
        problem = one_line(redact(str(error) or type(error).__name__), 600)
        if not isinstance(error, Refusal):
            log.warning("inquiry.failed", ticket=f"T-{row.ticket_id}", kind=row.kind, error=problem)
        if RETRY.apply(db, row, error, self.router.timing, deadline=row.expires_at) is RetryDecision.GIVE_UP:
            self.on_give_up(db, row, problem)

    def on_give_up(self, db: Session, row: RpcCall, problem: str) -> None:
        rpc.drop_parts(db, row.id)
        row.refusal = problem
        leases.finish(row)

    async def _store(self, lease: Lease[RpcCall], file: IO[bytes]) -> None:
        with file:
            file.seek(0)
            for seq in count():
                if not (content := await asyncio.to_thread(file.read, rpc.PART_BYTES)):
                    return
                await self.router.ledger.write(rpc.store_part, lease, seq, content)

    async def _answer(self, row: RpcCall, ticket: Ticket) -> RpcResult:
        if row.attempts > RETRY.attempts:
            raise Failure(failures.ROUTER_DIED)
        for shape, answerer in ANSWERERS.items():
            if shape.kind == row.kind:
                return await answerer(self.router, ticket, shape.model_validate(row.question))
        raise Refusal(f'The router is older than this worker, and cannot answer "{row.kind}".')


def answer_call(db: Session, lease: Lease[RpcCall], ticket_id: int, found: RpcResult) -> None:
    ticket, row = lifecycle.lock(db, ticket_id), leases.hold(db, lease)
    if found.mark:
        found.mark(db, ticket)
    row.answer = found.answer.model_dump(mode="json")
    leases.finish(row)
