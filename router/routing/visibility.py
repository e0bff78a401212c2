"""Which tickets may be shown where a message was written."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from rules.access import Access
from rules.events import Event, Exposure
from rules.sources import CONSOLE, GITHUB, SLACK, is_chat
from tickets.core import mandates
from tickets.models.states import ENDED
from tickets.models.tables import Ticket

MAX_SHOWN = 20
"""Messages: the tickets that `status` or triage lists."""
_MAX_CONSIDERED = 200


def visible_tickets(db: Session, event: Event, access: Access, *, privately: bool) -> list[Ticket]:
    """Unfinished ones first. `privately` means that only the sender will see the answer."""
    recent = select(Ticket).order_by(Ticket.state.in_(ENDED), Ticket.updated_at.desc())
    if not privately:
        return list(db.scalars(recent.where(_for_everyone_there(event)).limit(MAX_SHOWN)))
    shown: list[Ticket] = []
    for ticket in db.scalars(recent.limit(_MAX_CONSIDERED)).all():
        if len(shown) < MAX_SHOWN and is_visible(db, ticket, event, access, privately=True):
            shown.append(ticket)
    return shown


def is_visible(db: Session, ticket: Ticket, event: Event, access: Access, *, privately: bool) -> bool:
    if db.scalar(select(Ticket.id).where(Ticket.id == ticket.id, _for_everyone_there(event))):
        return True
    if not privately:
        return False
    if access.identities & mandates.requesters(db, ticket.id):
        return True
    if ticket.exposure is not Exposure.TEAM:
        return False
    if ticket.source in (GITHUB, CONSOLE):
        # A console's ticket can be in a public repository, which everyone can read.
        return access.within(ticket.repo).has_permission("read" if ticket.source == GITHUB else "write")
    return ticket.source == SLACK and access.is_workspace_member


def _for_everyone_there(event: Event) -> ColumnElement[bool]:
    from_there = Ticket.audience == event.place.audience
    return from_there | (Ticket.exposure == Exposure.PUBLIC) if is_chat(event.source) else from_there
