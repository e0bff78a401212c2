"""Which tickets follow which threads."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.decisions import ThreadTicket
from tickets import mandates
from tickets.database import insert_new
from tickets.schema import Subscription, Ticket
from tickets.states import TicketState


def follow(db: Session, ticket: Ticket, thread: str, *, pull: int | None = None) -> None:
    db.execute(insert_new(db, Subscription).values(thread=thread, ticket_id=ticket.id, pull=pull))


def tickets_in(db: Session, thread: str) -> tuple[ThreadTicket, ...]:
    """Newest first, and locked: routing goes on to act on what it reads here."""
    subscribed = select(Ticket, Subscription.pull).join(Subscription).where(Subscription.thread == thread)
    rows = db.execute(subscribed.order_by(Ticket.id).with_for_update(key_share=True, of=Ticket)).all()
    return tuple(_summary(db, ticket, pull) for ticket, pull in reversed(rows))


def _summary(db: Session, ticket: Ticket, pull: int | None) -> ThreadTicket:
    mandate = mandates.governing(db, ticket.id)
    return ThreadTicket(
        id=ticket.id,
        rule=mandate.rule,
        scope=mandate.scope,
        requesters=mandates.requesters(db, ticket.id),
        follows=mandate.follows and not ticket.state.is_halted,
        is_done=ticket.state is TicketState.DONE,
        owns_pull=pull is not None and pull == ticket.pull,
    )
