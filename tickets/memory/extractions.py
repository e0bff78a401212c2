"""What each ticket has been shown, and how much of it is still to be learned from."""

from collections.abc import Iterable
from functools import cache

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from tickets.memory.tables import Fact, Lesson
from tickets.models.records import TERMINAL
from tickets.models.states import TicketState
from tickets.models.tables import Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease
from tickets.runs import transcript


def find(db: Session, ticket_id: int) -> Lesson | None:
    return db.scalar(select(Lesson).where(Lesson.ticket_id == ticket_id))


def of(db: Session, ticket: Ticket) -> Lesson:
    """Takes the locked ticket."""
    lesson = find(db, ticket.id)
    if lesson is None:
        db.add(lesson := Lesson(ticket_id=ticket.id))
        db.flush()
    return lesson


def note_shown(db: Session, ticket: Ticket, facts: Iterable[Fact]) -> None:
    lesson = of(db, ticket)
    lesson.shown = tuple(dict.fromkeys([*lesson.shown, *(fact.name for fact in facts)]))


def claim(db: Session, limit: int, seconds: float, *, terminal_only: bool) -> list[Lease[Lesson]]:
    return leases.claim(db, Lesson, _ready(terminal_only), limit, seconds)


@cache
def _ready(terminal_only: bool) -> Select[Lesson]:
    ready = select(Lesson).join(Ticket).where(Lesson.is_wanted, Ticket.state == TicketState.DONE)
    if terminal_only:
        ready = ready.where(Ticket.source == TERMINAL)
    return ready.order_by(Lesson.due_at)


def finish(db: Session, ticket: Ticket, lesson: Lesson, seen: int) -> None:
    """A ticket that was reopened since step `seen` was read is learned from again, when it next ends."""
    leases.finish(lesson)
    has_grown = transcript.length(db, transcript.lead_run(db, ticket.id)) > seen
    lesson.is_wanted = has_grown or ticket.state is not TicketState.DONE


def is_under_way(db: Session, ticket_id: int) -> bool:
    """False once an attempt has failed: nobody should sit through the retries."""
    lesson = find(db, ticket_id)
    return lesson is not None and lesson.is_wanted and (lesson.attempts == 0 or lesson.lease_until is not None)
