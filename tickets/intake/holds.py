"""A message that was set aside may have been a stop. Its tickets are parked, and write nothing, until a person says."""

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from tickets.core import audit, lifecycle
from tickets.db.database import insert_new
from tickets.delivery import outbox
from tickets.models.states import Parked, TicketState, WriteState
from tickets.models.tables import Hold, StoredEvent, Ticket


def begin(db: Session, ticket: Ticket, stored: StoredEvent) -> None:
    if ticket.state.is_halted:
        return
    db.execute(insert_new(db, Hold).values(ticket_id=ticket.id, event_id=stored.id))
    audit.record(db, ticket, audit.ROUTER, "ticket.held", event=stored.name)
    if ticket.state is TicketState.PARKED:  # its own reason must outlast this one
        outbox.notify(db, ticket, f"**{ticket.name} is held.** {_why(stored)}", offers_resume=True)
    else:
        lifecycle.park(db, ticket, Parked.HELD, _why(stored))


def why_held(db: Session, ticket_id: int) -> str | None:
    holding = select(StoredEvent).join(Hold, Hold.event_id == StoredEvent.id).where(Hold.ticket_id == ticket_id)
    stored = db.scalar(holding.order_by(StoredEvent.id).limit(1))
    return _why(stored) if stored else None


def end_for_ticket(db: Session, ticket: Ticket, *, by: str) -> None:
    """A person has stopped or resumed it. An event that holds nothing else needs nobody's attention any more."""
    for event_id in db.scalars(delete(Hold).where(Hold.ticket_id == ticket.id).returning(Hold.event_id)).all():
        stored = db.get_one(StoredEvent, event_id)
        if not db.scalar(select(exists().where(Hold.event_id == event_id))):
            stored.reason, stored.error = f"set aside: {stored.error} (settled by {by})", None


def end_for_event(db: Session, stored: StoredEvent) -> None:
    """It is dismissed, or is to be routed again, in which case writes wait for that."""
    held = db.scalars(select(Hold.ticket_id).where(Hold.event_id == stored.id).order_by(Hold.ticket_id)).all()
    tickets = [lifecycle.lock(db, ticket_id) for ticket_id in held]
    db.execute(delete(Hold).where(Hold.event_id == stored.id))
    for ticket in tickets:
        if ticket.state is TicketState.PARKED and ticket.reason == Parked.HELD and not why_held(db, ticket.id):
            for row in outbox.of_ticket(db, ticket.id, WriteState.FAILED):
                outbox.send_again(db, row, look_first=row.was_uncertain)
            lifecycle.move_on(db, ticket)


def _why(stored: StoredEvent) -> str:
    # Not the error itself, which can name a private team or repository.
    return (
        f"A message from {stored.sender} ({stored.name}) could not be handled, and may have told it to stop. "
        "Nothing is pushed, merged or deployed until someone stops or resumes it."
    )
