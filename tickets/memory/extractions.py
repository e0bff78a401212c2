"""What each ticket has been shown, and how much of it is still to be learned from."""

from collections.abc import Iterable
from functools import cache

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from rules.sources import TERMINAL
from tickets.memory.tables import Extraction, Fact
from tickets.models.states import TicketState
from tickets.models.tables import Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease
from tickets.runs import transcript


def find(db: Session, ticket_id: int) -> Extraction | None:
    return db.scalar(select(Extraction).where(Extraction.ticket_id == ticket_id))


def of(db: Session, ticket: Ticket) -> Extraction:
    """Takes the locked ticket."""
    extraction = find(db, ticket.id)
    if extraction is None:
        db.add(extraction := Extraction(ticket_id=ticket.id))
        db.flush()
    return extraction


def note_shown(db: Session, ticket: Ticket, facts: Iterable[Fact]) -> None:
    extraction = of(db, ticket)
    extraction.shown = tuple(dict.fromkeys([*extraction.shown, *(fact.name for fact in facts)]))


def claim(db: Session, limit: int, seconds: float, *, terminal_only: bool) -> list[Lease[Extraction]]:
    return leases.claim(db, Extraction, _ready(terminal_only), limit, seconds)


@cache
def _ready(terminal_only: bool) -> Select[Extraction]:
    ready = select(Extraction).join(Ticket).where(Extraction.is_wanted, Ticket.state == TicketState.DONE)
    if terminal_only:
        ready = ready.where(Ticket.source == TERMINAL)
    return ready.order_by(Extraction.due_at)


def finish(db: Session, ticket: Ticket, extraction: Extraction, seen: int) -> None:
    """A ticket that was reopened since step `seen` was read is learned from again, when it next ends."""
    leases.finish(extraction)
    has_grown = transcript.length(db, transcript.lead_run(db, ticket.id)) > seen
    extraction.is_wanted = has_grown or ticket.state is not TicketState.DONE


def is_under_way(db: Session, ticket_id: int) -> bool:
    """False once an attempt has failed: nobody should sit through the retries."""
    extraction = find(db, ticket_id)
    return (
        extraction is not None
        and extraction.is_wanted
        and (extraction.attempts == 0 or extraction.lease_until is not None)
    )
