"""Reading a repository beside a ticket's own, and what a private one does to the ticket."""

from typing import ClassVar

from pydantic import BaseModel
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from rules.events import GITHUB, Event, Form
from tickets import audit
from tickets.columns import RowId
from tickets.database import insert_new
from tickets.inquiries import Question
from tickets.ledger import Refusal
from tickets.records import Checkout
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


def voices(db: Session, ticket_id: int) -> list[Event]:
    """A message from each person whom the worker has heard. A schedule or a red branch is the operator's order."""
    heard = (
        select(StoredEvent.content)
        .select_from(InboxMessage)
        .outerjoin(StoredEvent, StoredEvent.id == InboxMessage.event_id)
        .where(InboxMessage.ticket_id == ticket_id, InboxMessage.is_read, InboxMessage.event_id.is_not(None))
    )
    found: dict[str, Event] = {}
    for event in db.scalars(heard.order_by(InboxMessage.seq)):
        if event is None:
            raise Refusal("A message to this ticket is no longer on record, so its sender's access cannot be checked.")
        if event.form not in (Form.DUE, Form.CHECK):
            found.setdefault(event.sender.identity, event)
    return list(found.values())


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
