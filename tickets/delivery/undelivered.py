"""Writes that failed or got no answer, and what a person can do about them.

They are handled in groups: all of one ticket, or all without a ticket that were meant for one place. An archived
channel refuses a status, a reply and a notice, and that is one thing to deal with.
"""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from tickets.core import audit, lifecycle
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.states import JobState, Parked, TicketState, WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.models.writes import KINDS, Status
from tickets.queue import jobs

_OPTIONAL = [kind for kind, shape in KINDS.items() if shape.is_optional]
IS_UNDELIVERED = Outgoing.state.in_((WriteState.FAILED, WriteState.UNKNOWN)) & Outgoing.kind.not_in(_OPTIONAL)


def of_ticket(db: Session, ticket_id: int) -> Sequence[Outgoing]:
    return db.scalars(
        select(Outgoing).where(IS_UNDELIVERED, Outgoing.ticket_id == ticket_id).order_by(Outgoing.id)
    ).all()


def group_of(db: Session, row: Outgoing) -> Sequence[Outgoing]:
    if row.ticket_id:
        return of_ticket(db, row.ticket_id)
    alike = select(Outgoing).where(
        IS_UNDELIVERED, Outgoing.ticket_id.is_(None), Outgoing.destination == row.destination
    )
    return db.scalars(alike.order_by(Outgoing.id)).all()


def retry(db: Session, write_id: int, *, by: str) -> int:
    """Queues the write's whole group again, and returns its size. One of unknown outcome is taken as not sent."""
    ticket, rows = _hold(db, write_id)
    if ticket and ticket.state.is_halted:
        raise Refusal(f"{ticket.name} is {ticket.state} and sends nothing; `signalbox dismiss W-{write_id}` instead.")
    if ticket and any(row.write.is_gated for row in rows):
        # Resuming checks whether somebody has objected since, which a plain retry would pass over.
        _require_resume(ticket, rows)
    for row in rows:
        outbox.send_again(db, row, look_first=row.state is WriteState.FAILED and row.was_uncertain)
        if ticket:
            audit.record(db, ticket, by, "write.resent", kind=row.kind)
    if ticket:
        _carry_on(db, ticket)
    return len(rows)


def dismiss(db: Session, write_id: int, *, by: str) -> int:
    """Gives up on the write's whole group, and returns its size. A ticket that it parked carries on without it."""
    ticket, rows = _hold(db, write_id)
    if ticket and any(row.write.is_gated for row in rows):
        _require_resume(ticket, rows)
    for row in rows:
        outbox.close(db, row, WriteState.WITHDRAWN, f"dismissed by {by} after: {row.error}")
        if ticket:
            audit.record(db, ticket, by, "write.dismissed", kind=row.kind)
            # Otherwise the ticket's next move would queue another status, to fail in the same way.
            ticket.shows_status = ticket.shows_status and not isinstance(row.write, Status)
    if ticket:
        _carry_on(db, ticket)
    return len(rows)


def _hold(db: Session, write_id: int) -> tuple[Ticket | None, Sequence[Outgoing]]:
    row = db.get(Outgoing, write_id)
    ticket = lifecycle.lock(db, row.ticket_id) if row and row.ticket_id else None
    if row:
        db.refresh(row, with_for_update=True)
    rows = group_of(db, row) if row else []
    if row not in rows:
        raise Refusal(f"W-{write_id} is not a write that failed; `signalbox inbox` lists them.")
    return ticket, rows


def _require_resume(ticket: Ticket, rows: Sequence[Outgoing]) -> None:
    if ticket.state is TicketState.PARKED:
        what = next(row.noun for row in rows if row.write.is_gated)
        raise Refusal(
            f"{ticket.name} depends on its {what}: `signalbox resume {ticket.name}` tries again, "
            f"and `signalbox stop {ticket.name}` gives up."
        )


def _carry_on(db: Session, ticket: Ticket) -> None:
    is_parked_by_them = ticket.reason in (Parked.DELIVERY_FAILED, Parked.OUTCOME_UNKNOWN)
    if ticket.state is TicketState.PARKED and is_parked_by_them:
        for job in jobs.of_ticket(db, ticket.id, JobState.FAILED):
            jobs.reopen(db, job)
        lifecycle.move_on(db, ticket)
    else:
        lifecycle.settle(db, ticket)
