"""Sends one outbox row, or looks for it if an earlier attempt may have arrived."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy.orm import Session

from adapters.crash_points import crash_point
from router.attempt import Courier
from router.console.source import ConsoleCourier
from router.delivery import attempts, last_check, shared_channels
from router.dependencies import RouterDeps
from router.failures import Failure, TryLater
from router.github import renames, transport
from router.github.comments import CommentCourier
from router.messages import masking
from router.slack.posting import ArtifactCourier, SlackCourier
from router.writes.deploys import DeploymentCourier, DispatchCourier
from router.writes.issues import IssueCourier
from router.writes.labels import LabelCourier
from router.writes.merges import DequeueCourier, EnqueueCourier, MergeCourier, ReadyCourier
from router.writes.pull_request import PullCourier
from router.writes.push import PushCourier, TagCourier
from router.writes.reviews import ReviewCourier
from router.writes.tool_calls import ToolCourier
from rules.events import CONSOLE, GITHUB, SLACK
from tickets.db.ledger import Work
from tickets.delivery import outbox
from tickets.models.records import TERMINAL
from tickets.models.repo_writes import AddLabels, Assign, CreateIssue, Review
from tickets.models.tables import Outgoing, Ticket
from tickets.models.writes import (
    CallTool,
    Deployment,
    Dequeue,
    Dispatch,
    Enqueue,
    MarkReady,
    Merge,
    OpenPull,
    Push,
    Receipt,
    Share,
    Tag,
    ThreadWrite,
    Write,
)
from tickets.queue.leases import Lease
from worker.building.setup import Attempt


@dataclass
class DeliveryHandler:
    router: RouterDeps
    terminal: Courier | None = None
    work: Work = Work.SENDS

    def claim(self, db: Session, limit: int) -> list[Lease[Outgoing]]:
        return outbox.claim(db, self.router.policy, limit, self.router.timing.lease_seconds, self.router.only)

    async def handle(self, lease: Lease[Outgoing]) -> None:
        ledger = self.router.ledger
        attempt = await ledger.write(attempts.begin_send, lease, self.router)
        if attempt is None:
            return
        if attempt.is_guarded and attempt.ticket:
            check = partial(last_check.run, self.router, lease, attempt.ticket, attempt.write)
            attempt = replace(attempt, last_check=check)
        try:
            attempt = await asyncio.to_thread(masking.masked_attempt, attempt)
            if not attempt.is_uncertain:
                await shared_channels.check_write(self.router, attempt.write, attempt.ticket, attempt.rule)
            if attempt.is_guarded and attempt.ticket and _goes_to_github(attempt.write):
                await self._require_same_repository(attempt.ticket)
            courier = self._courier(attempt.write)
            receipt = await (courier.find(attempt) if attempt.is_uncertain else _send(courier, attempt))
        except Failure as error:
            await ledger.write(attempts.record_failure, lease, error, self.router, was_sending=not attempt.is_uncertain)
            return
        if receipt:
            await ledger.write(attempts.record_sent, lease, receipt)
        else:
            await ledger.write(attempts.record_absent, lease)

    def record_error(self, db: Session, lease: Lease[Outgoing], error: Exception) -> None:
        attempts.record_failure(db, lease, error, self.router, was_sending=False)

    async def _require_same_repository(self, ticket: Ticket) -> None:
        """A write is meant for a repository, and not for whichever has its name by now."""
        await renames.follow(self.router, ticket.repo)
        if (await self.router.ledger.read(Session.get_one, Ticket, ticket.id)).repo != ticket.repo:
            raise TryLater(f"{ticket.repo} has been renamed")

    def _courier(self, write: Write) -> Courier:
        match write:
            case Push():
                return PushCourier(self.router)
            case Tag():
                return TagCourier(self.router.mirrors)
            case OpenPull():
                return PullCourier(self.router)
            case Merge():
                return MergeCourier(self.router)
            case MarkReady():
                return ReadyCourier(self.router)
            case Enqueue():
                return EnqueueCourier(self.router)
            case Dequeue():
                return DequeueCourier(self.router)
            case Dispatch():
                return DispatchCourier(self.router)
            case Deployment():
                return DeploymentCourier(self.router)
            case Review():
                return ReviewCourier(self.router.github)
            case AddLabels() | Assign():
                return LabelCourier(self.router.github)
            case CreateIssue():
                return IssueCourier(self.router.github)
            case CallTool():
                return ToolCourier(self.router)
            case _ if self.terminal and write.place.source == TERMINAL:
                return self.terminal
            case _ if write.place.source == CONSOLE:
                return ConsoleCourier()
            case Share() if write.place.source == SLACK:
                return ArtifactCourier(self.router.slack)
            case _ if write.place.source == SLACK:
                return SlackCourier(self.router.slack, self.router.policy.name, self.router.site)
            case _:
                return CommentCourier(self.router.github)


def _goes_to_github(write: Write) -> bool:
    return write.place.source == GITHUB if isinstance(write, ThreadWrite) else not isinstance(write, CallTool)


async def _send(courier: Courier, attempt: Attempt) -> Receipt:
    transport.deadline.set(attempt.deadline)  # each row has a task, and so a context, of its own
    transport.last_check.set(attempt.last_check)
    crash_point(f"{attempt.write.kind}.before_send")
    if isinstance(courier, SlackCourier | ArtifactCourier):
        await attempt.last_check()
    receipt = await courier.send(attempt)
    crash_point(f"{attempt.write.kind}.after_send")
    return receipt
