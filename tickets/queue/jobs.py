"""How a ticket asks the router for what only the router can reach."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session, aliased

from adapters import clock
from tickets.db.ledger import Work, announce
from tickets.models.states import JobKind, JobState
from tickets.models.tables import Job, Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease

PREPARING = (JobKind.PREPARE_CHANGE, JobKind.PREPARE_DEPLOY)


def ask(db: Session, ticket: Ticket, kind: JobKind, subject_id: int | None = None, *, delay: float = 0) -> None:
    """Replaces any earlier job of the same kind, whose answer could be out of date. Each gate has its own timer."""
    if kind is not JobKind.EXPIRE_GATE:
        drop(db, ticket.id, kind)
    add(db, ticket, kind, subject_id, delay=delay)


def add(db: Session, ticket: Ticket, kind: JobKind, subject_id: int | None = None, *, delay: float = 0) -> None:
    db.add(Job(ticket_id=ticket.id, kind=kind, subject_id=subject_id, due_at=clock.after(delay)))
    announce(db, Work.JOBS)


def of_ticket(db: Session, ticket_id: int, *states: JobState) -> Sequence[Job]:
    return db.scalars(select(Job).where(Job.ticket_id == ticket_id, Job.state.in_(states))).all()


def is_yet_to_run(db: Session, ticket_id: int, kind: JobKind) -> bool:
    """False for one that is running, which may have read the outside already."""
    return any(job.kind is kind and not job.lease_until for job in of_ticket(db, ticket_id, JobState.OPEN))


def is_preparing(db: Session, ticket_id: int) -> bool:
    return is_open(db, ticket_id, *PREPARING)


def is_open(db: Session, ticket_id: int, *kinds: JobKind) -> bool:
    return any(job.kind in kinds for job in of_ticket(db, ticket_id, JobState.OPEN))


def drop(db: Session, ticket_id: int, *kinds: JobKind, about: int | None = None) -> None:
    for job in of_ticket(db, ticket_id, JobState.OPEN, JobState.FAILED):
        is_meant = job.kind in kinds and about in (None, job.subject_id)
        if is_meant and (row := leases.locked(db, Job, job.id)):
            close(db, row, JobState.DONE)


def hurry(db: Session, ticket_id: int, kind: JobKind) -> None:
    """Passes over one that waits out a failure, whose attempts a burst of results would use up."""
    for job in of_ticket(db, ticket_id, JobState.OPEN):
        row = leases.locked(db, Job, job.id) if job.kind is kind else None
        if row and (row.lease_until or not row.attempts):
            row.due_at = clock.now()
            announce(db, Work.JOBS)


def close(db: Session, job: Job, state: JobState) -> None:
    job.state = state
    leases.finish(job)
    announce(db, Work.TURNS)


def reopen(db: Session, job: Job) -> None:
    job.state = JobState.OPEN
    job.created_at = job.due_at = clock.now()
    announce(db, Work.JOBS)


def claim(db: Session, limit: int, seconds: float, only: int | None) -> list[Lease[Job]]:
    return leases.claim(db, Job, _due(only), limit, seconds)


@cache
def _due(only: int | None) -> Select[Job]:
    checkout = aliased(Job)
    awaits_checkout = exists().where(
        checkout.ticket_id == Job.ticket_id,
        checkout.kind == JobKind.CHECKOUT,
        checkout.state == JobState.OPEN,
        checkout.id != Job.id,
    )
    due = select(Job).where(Job.state == JobState.OPEN, ~awaits_checkout, leases.in_reach(Job.ticket_id, only))
    return due.order_by(Job.id)
