"""What a run is for: the request, its amendments and the approved plan."""

from dataclasses import dataclass

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from rules.scope import GateName
from tickets.approval import gates
from tickets.models.records import PlanContent
from tickets.models.states import GateState
from tickets.models.tables import InboxMessage, StoredEvent


@dataclass(frozen=True)
class Goal:
    messages: dict[int, str]  # by their numbers in the transcript, the request first
    plan: str | None = None


def of_ticket(db: Session, ticket_id: int) -> Goal:
    # What the worker handed back is no part of its goal, unless it is the request itself.
    was_refused = exists().where(StoredEvent.id == InboxMessage.event_id, StoredEvent.handed_back.is_not(None))
    accepted = select(InboxMessage.step, InboxMessage.text).where(
        InboxMessage.ticket_id == ticket_id,
        InboxMessage.amends,
        (InboxMessage.seq == 1) | ~was_refused,
    )
    gate = gates.latest(db, ticket_id, GateName.PLAN)
    approved = gate.content if gate and gate.state is GateState.APPROVED else None
    return Goal(
        {step: text for step, text in db.execute(accepted.order_by(InboxMessage.seq)) if step},
        approved.text if isinstance(approved, PlanContent) else None,
    )
