"""What followed from an event: its ticket, that ticket's gates, and what was sent."""

from datetime import datetime, timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line
from rules.decisions import Decision
from tickets.approval import gates
from tickets.core.visibility import Visibility
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, StoredEvent, Ticket
from tickets.models.writes import Whisper
from tickets.reports.json_output import Report

MAX_WRITES = 20
_TEXT_CHARS = 300
_ROUTINE = ("status", "reaction", "gate_outcome")
# An answer is stored in the transaction that concludes its event, a moment after it.
_SAME_TRANSACTION = timedelta(seconds=2)


def of_event(db: Session, stored: StoredEvent, visibility: Visibility) -> Report:
    ticket = db.scalar(select(Ticket).where(Ticket.id == stored.ticket_id, visibility.tickets))
    writes = _own_answer(db, stored)
    if ticket and not stored.observed:
        writes = sorted([*writes, *_writes_since(db, ticket, stored.received_at)], key=lambda row: row.id)
    return _report(db, ticket, writes, visibility)


def of_ticket(db: Session, ticket: Ticket, visibility: Visibility) -> Report:
    return _report(db, ticket, _writes_since(db, ticket, ticket.created_at), visibility)


def _report(db: Session, ticket: Ticket | None, writes: list[Outgoing], visibility: Visibility) -> Report:
    about = ticket and {"id": ticket.name, "title": ticket.title, "state": ticket.state, "detail": ticket.detail}
    return {
        "ticket": about,
        "gates": [
            {"gate": gate.name, "state": gate.state, "digest": gate.digest, "decided_by": gate.decided_by}
            for gate in (gates.history(db, ticket.id) if ticket else ())
        ],
        "writes": [_write(row, visibility) for row in writes[:MAX_WRITES]],
        "has_more_writes": len(writes) > MAX_WRITES,
    }


def _writes_since(db: Session, ticket: Ticket, since: datetime) -> list[Outgoing]:
    later = select(Outgoing).where(
        Outgoing.ticket_id == ticket.id, Outgoing.created_at >= since, Outgoing.kind.not_in(_ROUTINE)
    )
    return list(db.scalars(later.order_by(Outgoing.id).limit(MAX_WRITES + 1)))


def _own_answer(db: Session, stored: StoredEvent) -> list[Outgoing]:
    """What the router said to it without a ticket. An event's `due_at` is when it was concluded."""
    if stored.observed or stored.thread is None:
        return []
    soon_after = select(Outgoing).where(
        Outgoing.destination == stored.thread,
        Outgoing.state.in_(WriteState),
        Outgoing.created_at.between(stored.due_at, stored.due_at + _SAME_TRANSACTION),
    )
    rows = db.scalars(soon_after.order_by(Outgoing.id))
    row = next((each for each in rows if each.ticket_id is None), None)
    if row is None:
        return []
    is_between = (StoredEvent.due_at > stored.due_at) & (StoredEvent.due_at <= row.created_at)
    is_concluded = StoredEvent.decision != Decision.PENDING
    is_anothers = db.scalar(select(exists().where(StoredEvent.thread == stored.thread, is_concluded, is_between)))
    # One answer of triage serves its whole burst.
    return [] if is_anothers and stored.decision is not Decision.ANSWERED else [row]


def _write(row: Outgoing, visibility: Visibility) -> Report:
    is_private = isinstance(row.write, Whisper) and visibility.audiences is not None
    text = "" if is_private else getattr(row.write, "text", None) or row.text or ""
    return {
        "kind": row.kind,
        "state": row.state,
        "destination": row.destination,
        "text": one_line(redact(text), _TEXT_CHARS) or None,
        "ref": (row.receipt.ref or None) if row.receipt else None,
        "error": row.error,
        "at": row.created_at.isoformat(),
    }
