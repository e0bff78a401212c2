"""What a ticket makes of CI results for its own commits."""

from sqlalchemy.orm import Session

from rules.events import Event
from tickets import errands
from tickets.schema import Ticket
from tickets.states import ErrandKind


def reported(db: Session, ticket: Ticket, result: Event) -> str:
    """Returns what came of the result, for the event's record."""
    if result.head != ticket.head:
        return f"a CI result for an older commit of {ticket.name}, which changes nothing"
    errands.hurry(db, ticket.id, ErrandKind.REVIEW_DEPLOY)
    return f"a CI result for {ticket.name}'s head"
