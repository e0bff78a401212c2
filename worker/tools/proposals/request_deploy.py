"""Shown once a change has been proposed."""

from dataclasses import replace

from sqlalchemy.orm import Session

from rules.scope import GateName, Scope
from tickets.approval import gates
from tickets.core import audit, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.states import JobKind
from tickets.models.tables import Ticket
from tickets.queue import jobs
from tickets.runs import inbox
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome


class RequestDeploy(Tool):
    """Ask to merge and deploy your pull request once its checks pass. Ends your turn."""

    name = "request_deploy"
    is_for_lead = True
    needs = Scope.DEPLOY

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        """A push can land in the middle of a turn, but only of a change that an earlier turn proposed."""
        offers, ticket = await super().offers(context), context.ticket
        if not offers or ticket.pull is not None:
            return offers
        proposed = await context.deps.ledger.read(audit.latest, ticket.id, "change.proposed")
        return offers if proposed else [replace(offers[0], is_usable=lambda now: now.ticket.pull is not None)]

    async def run(self, context: ToolContext) -> Outcome:
        return Outcome("The deploy is requested. Nothing is merged yet.", effect=_request, ends_turn=True)


def _request(db: Session, ticket: Ticket) -> None:
    gates.require_reachable(db, mandates.governing(db, ticket.id), GateName.DEPLOY)
    if gate := gates.pending(db, ticket.id):
        raise Refusal(f"The {gate.name} is still waiting for a person's approval.")
    if gates.queued(db, ticket.id):
        raise Refusal("The pull request is in the merge queue already.")
    if jobs.is_preparing(db, ticket.id) or outbox.unsent_gated(db, ticket.id):
        raise Refusal("Signalbox is still working on your last request, and will tell you how it went.")
    if ticket.pull is None:
        raise Refusal("This ticket has no open pull request. Call propose_change first.")
    if ticket.checkout and ticket.checkout.merges:
        raise Refusal("The merge of the base in your checkout is not pushed yet. Call propose_change first.")
    read = ticket.inbox_seq - len(inbox.unread(db, ticket.id))
    audit.record(db, ticket, audit.WORKER, "deploy.requested", pull=ticket.pull, messages_read=read)
    jobs.ask(db, ticket, JobKind.PREPARE_DEPLOY)
