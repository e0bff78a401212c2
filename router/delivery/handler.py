"""Sends one outbox row, or looks for it if an earlier attempt may have arrived."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from adapters.crash_points import crash_point
from router.delivery import attempts, last_check, shared_channels
from router.dependencies import RouterDeps
from router.failures import Failure, TryLater
from router.github import renames
from router.github.api import transport
from router.messages.posts import Upload
from router.send_attempt import Attempt
from router.writes.base import WriteHandler
from router.writes.handlers import handler_of
from tickets.db.ledger import Work
from tickets.delivery import outbox
from tickets.models.tables import Artifact, Outgoing, Ticket
from tickets.models.writes import Receipt, Write
from tickets.queue.leases import Lease
from tickets.runs import artifacts


@dataclass
class DeliveryHandler:
    router: RouterDeps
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
            attempt = await asyncio.to_thread(masked_attempt, attempt)
            if not attempt.is_uncertain:
                await shared_channels.check_write(self.router, attempt.write, attempt.ticket, attempt.rule)
            if attempt.is_guarded and attempt.ticket and attempt.write.goes_to_repository:
                await self._require_same_repository(attempt.ticket)
            handler = self._handler(attempt.write)
            receipt = await (
                handler.find(self.router, attempt) if attempt.is_uncertain else self._send(handler, attempt)
            )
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

    def _handler(self, write: Write) -> WriteHandler[Any]:
        """The model check overrides this, to send to a service that it controls."""
        return handler_of(write)

    async def _send(self, handler: WriteHandler[Any], attempt: Attempt[Write]) -> Receipt:
        transport.deadline.set(attempt.deadline)  # each row has a task, and so a context, of its own
        transport.last_check.set(attempt.last_check)
        crash_point(f"{attempt.write.kind}.before_send")
        if not handler.makes_last_check(self.router, attempt.write):
            await attempt.last_check()
        receipt = await handler.send(self.router, attempt)
        crash_point(f"{attempt.write.kind}.after_send")
        return receipt


def masked_attempt(attempt: Attempt[Write]) -> Attempt[Write]:
    """All but its text, which is masked before it is stored. A file can be large, so this is for a thread."""
    upload, artifact = attempt.upload, attempt.artifact
    if upload and isinstance(upload.content, bytes):
        upload = Upload(upload.name, artifacts.without_credentials(upload.content))
    if artifact:
        content = artifacts.without_credentials(artifact.content)
        artifact = Artifact(
            id=artifact.id, ticket_id=artifact.ticket_id, name=artifact.name, size=len(content), content=content
        )
    return replace(attempt, write=handler_of(attempt.write).masked(attempt.write), upload=upload, artifact=artifact)
