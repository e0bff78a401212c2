"""Offered to a ticket that a rule opened, unless it is linked to others."""

from sqlalchemy.orm import Session

from adapters.text import one_line
from rules.decisions import Decision
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.intake import events
from tickets.models.tables import StoredEvent, Ticket
from tickets.queue import leases
from tickets.runs import inbox
from worker.tools.base import Prose, Tool, ToolContext
from worker.tools.outcome import Outcome


class HandBack(Tool):
    """Send triage a message not for this ticket. Ends your turn."""

    name = "hand_back"
    is_for_lead = True
    reason: Prose

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        # The operator's own requests never pass through triage, and a linked ticket's request is shared.
        return context.mandate.rule is not None and context.ticket.link is None

    async def run(self, context: ToolContext) -> Outcome:
        def to_triage(db: Session, ticket: Ticket) -> None:
            event_id = inbox.last_request(db, ticket.id)
            stored = leases.locked(db, StoredEvent, event_id) if event_id else None
            if stored is None or stored.handed_back:
                raise Refusal("A message can be handed back only once. Deal with it, or reply that you cannot.")
            stored.handed_back = one_line(self.reason, 500)
            audit.record(db, ticket, audit.WORKER, "event.handed_back", event=stored.name, why=stored.handed_back)
            events.conclude(db, stored, Decision.TRIAGE, f"{ticket.name} handed it back: {stored.handed_back}")

        return Outcome("Handed back to triage.", effect=to_triage, ends_turn=True)
