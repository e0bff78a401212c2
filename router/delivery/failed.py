"""What follows from a write that will not be sent: it is withdrawn, its approval lapses, or it has failed."""

from sqlalchemy.orm import Session

from router.delivery import shared_channels
from router.messages import attachments
from router.writes import tool_calls
from tickets.approval import gates
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.states import JobKind, Parked, TicketState, WriteState
from tickets.models.tables import Gate, Outgoing, StoredEvent, Ticket
from tickets.models.writes import (
    CallTool,
    Deployment,
    Dequeue,
    Dispatch,
    GatedWrite,
    GateOutcome,
    Notice,
    OpenThread,
    Post,
    Reaction,
    Share,
    Status,
    Tag,
    Whisper,
)
from tickets.queue import jobs, leases
from tickets.runs import inbox


def withdraw(db: Session, ticket: Ticket | None, row: Outgoing, why: str) -> None:
    outbox.close(db, row, WriteState.WITHDRAWN, why)
    if ticket and isinstance(row.write, GatedWrite):
        audit.record(db, ticket, audit.ROUTER, "write.withdrawn", kind=row.kind, why=why)
        if isinstance(row.write, Tag | Dispatch | Deployment):
            outbox.notify(db, ticket, f"{row.write.commit[:12]} is merged but **not deployed**, because {why}.")
        lifecycle.settle(db, ticket)


def lapse(db: Session, ticket: Ticket, row: Outgoing, why: str) -> None:
    """What was approved is no longer what is there, so the approval goes too."""
    gate = db.get_one(Gate, row.gate_id)
    if gate.state.is_passed and not ticket.state.is_halted:
        gates.supersede(db, ticket, gate.name.and_later, why)
        jobs.ask(db, ticket, JobKind.CHECKOUT)
        inbox.note(db, ticket, f"The {row.noun} was not done: {why}. The {gate.name} has lapsed.")
    withdraw(db, ticket, row, why)


def fail(db: Session, ticket: Ticket | None, row: Outgoing, error: str) -> None:
    """No attempt is left. A ticket that cannot do without the write is parked."""
    row.was_uncertain = row.state is WriteState.SENDING
    if ticket and isinstance(row.write, CallTool) and not row.was_uncertain:
        tool_calls.give_up(db, ticket, row, error)
        return
    outbox.close(db, row, WriteState.FAILED, error)
    if isinstance(row.write, OpenThread):
        _give_up_event(db, row, row.write, error)
    if ticket is None or isinstance(row.write, Reaction | GateOutcome):
        return
    audit.record(db, ticket, audit.ROUTER, "write.failed", kind=row.kind, error=error)
    if isinstance(row.write, Dequeue):
        advice = "It may still be merged, though not deployed, so take it out on GitHub."
        outbox.notify(db, ticket, f"**The pull request could not be taken out of the merge queue.** {advice} {error}")
        return
    if isinstance(row.write, Share):
        outbox.notify(db, ticket, f"A file could not be delivered: {error}\n\n{attachments.how_to_get(ticket.id)}")
        return
    if isinstance(row.write, Status) or ticket.reason == Parked.OUTCOME_UNKNOWN:
        return  # the work can go on without a status message, and an unknown outcome is the graver news
    is_post = isinstance(row.write, Post)
    if not (is_post and ticket.state is TicketState.PARKED):
        # No notice goes to a thread that has just refused one.
        lifecycle.park(db, ticket, Parked.DELIVERY_FAILED, f"The {row.noun} failed: {error}", tell=not is_post)


def withhold(db: Session, ticket: Ticket | None, row: Outgoing, why: str) -> None:
    """For a post that another organisation would read. What a worker said is kept, and a resume tries it again."""
    write = row.write
    if isinstance(write, Status) or (isinstance(write, Notice) and not write.is_alarm):
        outbox.close(db, row, WriteState.WITHDRAWN, why)
        notice = Notice(place=write.place, text=shared_channels.NOTICE, is_for_anyone=True)
        if ticket is None:
            outbox.post_without_ticket(db, row.rule, notice)
        elif not any(
            isinstance(each.write, Notice) and each.write.is_for_anyone for each in outbox.of_ticket(db, ticket.id)
        ):
            outbox.post(db, ticket, notice)
    elif ticket and isinstance(write, Post | Share):
        outbox.close(db, row, WriteState.FAILED, why)
        audit.record(db, ticket, audit.ROUTER, "write.failed", kind=row.kind, error=why)
        if not ticket.state.is_halted:
            lifecycle.park(db, ticket, Parked.DELIVERY_FAILED, f"The {row.noun} was not posted: {why}.", tell=False)
            text = f"**{ticket.name} is parked, unfinished.** {shared_channels.NOTICE}"
            outbox.post(db, ticket, Notice(place=write.place, text=text, offers_resume=True, is_for_anyone=True))
    else:
        fail(db, ticket, row, why)


def _give_up_event(db: Session, row: Outgoing, write: OpenThread, error: str) -> None:
    stored = leases.locked(db, StoredEvent, write.event_id)
    assert stored and stored.content
    events.set_aside(db, stored, f"its thread could not be started: {error}")
    if (event := stored.content).is_aside:
        text = f"Nothing was started, because I cannot post here. {error}"
        whisper = Whisper(place=event.place, account=event.sender.id, text=text)
        outbox.post_without_ticket(db, row.rule, whisper)
