"""A ticket's state. Most of it is derived: `settle` looks at what is outstanding and names it."""

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from rules.decisions import Decision
from tickets.approval import gates
from tickets.core import audit
from tickets.db.ledger import Refusal, Work, announce
from tickets.delivery import outbox
from tickets.models.states import (
    NEXT_TICKET_STATES,
    DeployWait,
    JobKind,
    JobState,
    Parked,
    TicketState,
    Waiting,
)
from tickets.models.tables import StoredEvent, Ticket
from tickets.queue import jobs, leases
from tickets.runs import inbox

log = structlog.get_logger()

_CALLING = "calling a tool"
_DOING = {
    "push": "pushing the change",
    "pull_request": "writing the pull request",
    "ready_mark": "marking the pull request as ready",
    "merge": "merging",
    "queue_entry": "adding the pull request to the merge queue",
    "tool_call": _CALLING,
}


class NoSuchTicket(Refusal):
    def __init__(self, ticket_id: int) -> None:
        super().__init__(f"There is no ticket T-{ticket_id}; `signalbox tickets` lists them.")


def lock(db: Session, ticket_id: int) -> Ticket:
    ticket = leases.locked(db, Ticket, ticket_id)
    if ticket is None:
        raise NoSuchTicket(ticket_id)
    return ticket


def move(
    db: Session,
    ticket: Ticket,
    state: TicketState,
    reason: str | None = None,
    detail: str | None = None,
    *,
    by: str = audit.ROUTER,
) -> None:
    if (ticket.state, ticket.reason, ticket.detail) == (state, reason, detail):
        return
    if state not in NEXT_TICKET_STATES[ticket.state]:
        raise ValueError(f"{ticket.name} cannot go from {ticket.state} to {state}")
    ticket.state, ticket.reason, ticket.detail = state, reason, detail and redact(detail)
    ticket.updated_at = clock.now()
    if state is TicketState.QUEUED:
        announce(db, Work.TURNS)
    elif state is not TicketState.RUNNING:
        audit.record(db, ticket, by, f"ticket.{state}", reason=reason, detail=detail)
        log.info(f"ticket.{state}", ticket=ticket.name, reason=reason, detail=detail)
    if state is TicketState.DONE:
        announce(db, Work.LEARNING)
    outbox.refresh_status(db, ticket)


def settle(db: Session, ticket: Ticket) -> None:
    """Call after any change to what a ticket is waiting for. A running, parked or halted one stays so."""
    if ticket.state in (TicketState.QUEUED, TicketState.WAITING, TicketState.DONE):
        move_on(db, ticket)


def move_on(db: Session, ticket: Ticket) -> None:
    if ticket.mid_turn or any(message.wakes for message in inbox.unread(db, ticket.id)):
        if ticket.state is not TicketState.QUEUED:
            move(db, ticket, TicketState.QUEUED)
    elif wait := _wait(db, ticket):
        move(db, ticket, TicketState.WAITING, *wait)
    else:
        move(db, ticket, TicketState.DONE)


def park(db: Session, ticket: Ticket, reason: Parked, detail: str, *, tell: bool = True) -> None:
    """Sets a ticket aside for a person, with its work kept."""
    if ticket.state.is_halted:
        return
    move(db, ticket, TicketState.PARKED, reason, detail)
    if tell:
        resumable = reason is not Parked.OUTCOME_UNKNOWN
        outbox.notify(db, ticket, f"**{ticket.name} is parked, unfinished.** {detail}", offers_resume=resumable)


def fail(db: Session, ticket: Ticket, detail: str) -> None:
    if not ticket.state.is_halted:
        move(db, ticket, TicketState.FAILED, "cannot start", detail)
        outbox.notify(db, ticket, f"**{ticket.name} could not start.** {detail}")


def is_publishing(ticket: Ticket) -> bool:
    """It waits for a write to its repository, and not for a call to a tool."""
    return ticket.reason == Waiting.DELIVERY and ticket.detail != _CALLING


def _wait(db: Session, ticket: Ticket) -> tuple[Waiting, str] | None:
    for gate in gates.waiting(db, ticket.id):
        return Waiting.GATE, f"waiting for approval of the {gate.content.noun}"
    for job in jobs.of_ticket(db, ticket.id, JobState.OPEN):
        if job.kind is JobKind.PREPARE_DEPLOY:
            progress = job.progress or "reading the checks"
            return Waiting.REVIEW if DeployWait.of(progress) is DeployWait.BLOCKED else Waiting.CHECKS, progress
        if job.kind is JobKind.WATCH_QUEUE:
            return Waiting.CHECKS, f"#{ticket.pull} is in the merge queue"
        if job.kind is JobKind.UPDATE_BRANCH:
            return Waiting.DELIVERY, "fetching the base branch"
        if job.kind is JobKind.PREPARE_CHANGE:
            return Waiting.DELIVERY, "preparing the change"
    for row in outbox.unsent_gated(db, ticket.id):
        return Waiting.DELIVERY, row.waits_because or _DOING.get(row.kind, "starting the deploy")
    in_triage = (StoredEvent.ticket_id == ticket.id) & (StoredEvent.decision == Decision.TRIAGE)
    if db.scalar(select(StoredEvent.id).where(in_triage).limit(1)):
        return Waiting.TRIAGE, "handed back to triage"
    if ticket.awaits_answer:
        return Waiting.ANSWER, "waiting for an answer"
    if ticket.pull:
        return Waiting.REVIEW, f"waiting for review of #{ticket.pull}"
    return None
