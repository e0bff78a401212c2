"""What a ticket's worker has been told and has not yet read."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from rules.events import Place
from tickets.schema import InboxMessage, Ticket


def append(
    db: Session,
    ticket: Ticket,
    text: str,
    *,
    wakes: bool,
    amends: bool = False,
    event_id: int | None = None,
    place: Place | None = None,
) -> None:
    """The ticket's lock orders this against the end of a turn. Settle the ticket afterwards."""
    ticket.inbox_seq += 1
    db.add(
        InboxMessage(
            ticket_id=ticket.id,
            seq=ticket.inbox_seq,
            text=redact(text),
            wakes=wakes,
            amends=amends,
            event_id=event_id,
            place=place,
        )
    )


def note(db: Session, ticket: Ticket, text: str, *, wakes: bool = True) -> None:
    """A word from Signalbox itself, as opposed to a person."""
    append(db, ticket, f"[signalbox] {text}", wakes=wakes)


def unread(db: Session, ticket_id: int) -> Sequence[InboxMessage]:
    waiting = select(InboxMessage).where(InboxMessage.ticket_id == ticket_id, ~InboxMessage.is_read)
    return db.scalars(waiting.order_by(InboxMessage.seq)).all()


def places_since(db: Session, ticket_id: int, step: int) -> list[Place]:
    """Where the messages that were read after `step` came from."""
    read = select(InboxMessage.place).where(InboxMessage.ticket_id == ticket_id, InboxMessage.step > step)
    return list(dict.fromkeys(place for place in db.scalars(read.order_by(InboxMessage.seq)) if place))


def last_request(db: Session, ticket_id: int) -> int | None:
    """The event behind the newest message that woke the worker."""
    requests = select(InboxMessage.event_id).where(
        InboxMessage.ticket_id == ticket_id,
        InboxMessage.is_read,
        InboxMessage.wakes,
        InboxMessage.event_id.is_not(None),
    )
    return db.scalar(requests.order_by(InboxMessage.seq.desc()).limit(1))
