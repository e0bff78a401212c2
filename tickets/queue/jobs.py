"""How a ticket asks the router for what only the router can reach."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session, aliased

from adapters import clock
from tickets.db.ledger import Work, announce
from tickets.models.states import ErrandKind, ErrandState
from tickets.models.tables import Errand, Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease

REVIEWS = (ErrandKind.REVIEW_CHANGE, ErrandKind.REVIEW_DEPLOY)


def ask(db: Session, ticket: Ticket, kind: ErrandKind, subject_id: int | None = None, *, delay: float = 0) -> None:
    """Replaces any earlier errand of the same kind, whose answer could be out of date. Each gate has its own timer."""
    if kind is not ErrandKind.EXPIRE_GATE:
        drop(db, ticket.id, kind)
    add(db, ticket, kind, subject_id, delay=delay)


def add(db: Session, ticket: Ticket, kind: ErrandKind, subject_id: int | None = None, *, delay: float = 0) -> None:
    db.add(Errand(ticket_id=ticket.id, kind=kind, subject_id=subject_id, due_at=clock.after(delay)))
    announce(db, Work.ERRANDS)


def of_ticket(db: Session, ticket_id: int, *states: ErrandState) -> Sequence[Errand]:
    return db.scalars(select(Errand).where(Errand.ticket_id == ticket_id, Errand.state.in_(states))).all()


def is_yet_to_run(db: Session, ticket_id: int, kind: ErrandKind) -> bool:
    """False for one that is running, which may have read the outside already."""
    return any(errand.kind is kind and not errand.lease_until for errand in of_ticket(db, ticket_id, ErrandState.OPEN))


def in_review(db: Session, ticket_id: int) -> bool:
    return is_open(db, ticket_id, *REVIEWS)


def is_open(db: Session, ticket_id: int, *kinds: ErrandKind) -> bool:
    return any(errand.kind in kinds for errand in of_ticket(db, ticket_id, ErrandState.OPEN))


def drop(db: Session, ticket_id: int, *kinds: ErrandKind, about: int | None = None) -> None:
    for errand in of_ticket(db, ticket_id, ErrandState.OPEN, ErrandState.FAILED):
        is_meant = errand.kind in kinds and about in (None, errand.subject_id)
        if is_meant and (row := leases.locked(db, Errand, errand.id)):
            close(db, row, ErrandState.DONE)


def hurry(db: Session, ticket_id: int, kind: ErrandKind) -> None:
    """Passes over one that waits out a failure, whose attempts a burst of results would use up."""
    for errand in of_ticket(db, ticket_id, ErrandState.OPEN):
        row = leases.locked(db, Errand, errand.id) if errand.kind is kind else None
        if row and (row.lease_until or not row.attempts):
            row.due_at = clock.now()
            announce(db, Work.ERRANDS)


def close(db: Session, errand: Errand, state: ErrandState) -> None:
    errand.state = state
    leases.finish(errand)
    announce(db, Work.TURNS)


def reopen(db: Session, errand: Errand) -> None:
    errand.state = ErrandState.OPEN
    errand.created_at = errand.due_at = clock.now()
    announce(db, Work.ERRANDS)


def claim(db: Session, limit: int, seconds: float, only: int | None) -> list[Lease[Errand]]:
    return leases.claim(db, Errand, _due(only), limit, seconds)


@cache
def _due(only: int | None) -> Select[Errand]:
    checkout = aliased(Errand)
    awaits_checkout = exists().where(
        checkout.ticket_id == Errand.ticket_id,
        checkout.kind == ErrandKind.CHECKOUT,
        checkout.state == ErrandState.OPEN,
        checkout.id != Errand.id,
    )
    due = select(Errand).where(
        Errand.state == ErrandState.OPEN, ~awaits_checkout, leases.in_reach(Errand.ticket_id, only)
    )
    return due.order_by(Errand.id)
