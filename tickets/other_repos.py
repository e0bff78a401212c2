"""Reading a repository beside a ticket's own, and what a private one does to the ticket."""

import re
from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from rules.decisions import Decision
from rules.events import CONSOLE, GITHUB, SLACK, Actor, Event, Form
from tickets import audit, mandates
from tickets.columns import RowId
from tickets.database import insert_new
from tickets.inquiries import Question
from tickets.records import OPERATOR, Checkout
from tickets.schema import Base, InboxMessage, StoredEvent, Ticket


class Fetched(BaseModel, frozen=True):
    checkout: Checkout


class FetchToRead(Question[Fetched], frozen=True):
    kind: ClassVar[str] = "fetch_to_read"
    seconds: ClassVar[float] = 600  # the first fetch brings the whole history
    repo: str


class PrivateReading(Base):
    """Kept for good, as the transcript is."""

    __tablename__ = "private_readings"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    audience: Mapped[str] = mapped_column(primary_key=True)  # such as "github:acme/billing"


def voices(db: Session, ticket_id: int) -> dict[Actor, Event | None]:
    """Everyone who has written to the ticket, with a message of theirs. The operator's orders are nobody's."""
    delivered = select(InboxMessage.event_id).where(InboxMessage.ticket_id == ticket_id, InboxMessage.is_read)
    commands = select(StoredEvent).where(StoredEvent.ticket_id == ticket_id, StoredEvent.decision == Decision.COMMAND)
    # A command's other lines, and a rejection's reason, reach the worker too.
    remarks = (each for each in db.scalars(commands) if each.content and re.search(r"[\n:]", each.content.text.strip()))
    found: dict[Actor, Event | None] = {each.requester: None for each in mandates.history(db, ticket_id)}
    for entry in audit.trail(db, ticket_id):  # a reply in the console is no event
        if entry.action == "message.delivered" and "via" in entry.details and entry.actor != OPERATOR.login:
            found[Actor(source=CONSOLE, id=entry.actor, login=entry.actor)] = None
    for stored in (*remarks, *db.scalars(select(StoredEvent).where(StoredEvent.id.in_(delivered)))):
        if stored.content and stored.content.form is not Form.CHECK:
            found[stored.content.sender] = stored.content
    return {actor: event for actor, event in found.items() if actor.source in (GITHUB, SLACK, CONSOLE)}


def private_readings(db: Session, ticket_id: int) -> list[str]:
    return list(db.scalars(select(PrivateReading.audience).where(PrivateReading.ticket_id == ticket_id)))


def note_private(db: Session, ticket: Ticket, audience: str) -> None:
    db.execute(insert_new(db, PrivateReading).values(ticket_id=ticket.id, audience=audience))
    # Not on GitHub: the gates would show their text in that thread even once it had been made public.
    if ticket.confided_in is None and ticket.source != GITHUB:
        ticket.confided_in = ticket.thread
        audit.record(db, ticket, audit.ROUTER, "ticket.confided_in", repository=audience)


def is_exposed(db: Session, ticket: Ticket) -> bool:
    """Whether its own thread has become public, so that it has nowhere to speak or to ask for approval."""
    return ticket.source == GITHUB and ticket.repo_is_public and bool(private_readings(db, ticket.id))
