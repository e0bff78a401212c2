"""A thread is routed in order, and waits while an event's look-up fails. Only a stop passes."""

import re
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.decisions import Situation, Verdict
from rules.text.commands import Verb
from tickets.core import mandates
from tickets.intake import events
from tickets.intake.priorities import Priority
from tickets.models.states import EventWait, TicketState
from tickets.models.tables import StoredEvent, Ticket
from tickets.queue import leases

# Only in case its release is lost: it is woken when what it waits for is settled.
_RECHECK_SECONDS = 60


class MustWait(Exception):
    """Raised, so that whatever routing had done to the event is undone."""

    def __init__(self, stalled: StoredEvent | None) -> None:
        """With none, it went ahead of its thread as a stop, but is no stop, or would stop nothing yet."""
        self.stalled = stalled.name if stalled else None


def keep_order(db: Session, stored: StoredEvent, verdict: Verdict, situation: Situation, *, is_next: bool) -> None:
    command = verdict.command
    is_stop = command and command.verb is Verb.STOP and verdict.tickets and not (command.mistyped or verdict.observed)
    at_work = (ticket for ticket in situation.tickets if ticket.follows and not ticket.is_done)
    if not (is_next or (is_stop and any(ticket.id in verdict.tickets for ticket in at_work))):
        raise MustWait(None)
    for earlier in events.stalled_before(db, stored):
        if not is_stop:
            raise MustWait(earlier)
        _overtake(db, earlier, stored)


def wait_in_line(db: Session, lease: leases.Lease[StoredEvent], stalled: str | None) -> None:
    stored = leases.hold(db, lease)
    stored.attempts -= 1
    if stalled:
        stored.reason = f"{EventWait.EARLIER_EVENT}{stalled}, whose look-up fails"
    else:
        stored.priority = Priority.COMMAND
    leases.postpone(stored, _RECHECK_SECONDS if stalled else 0)


def stopped_since(db: Session, stored: StoredEvent, ticket_ids: list[int]) -> set[int]:
    """Those of the tickets that were stopped by a stop which was written after this event."""
    if not ticket_ids or (stop := events.stop_after(db, stored)) is None:
        return set()
    is_meant = (Ticket.id == stop.ticket_id) | (Ticket.updated_at >= stop.received_at)
    stopped = (Ticket.state == TicketState.CANCELLED) & is_meant
    return set(db.scalars(select(Ticket.id).where(Ticket.id.in_(ticket_ids), stopped)))


def as_when_written(db: Session, stored: StoredEvent, situation: Situation) -> Situation:
    """What a stop has passed still goes to its ticket, to be read after a resume, and opens no other."""
    stopped = stopped_since(db, stored, [ticket.id for ticket in situation.tickets if not ticket.follows])
    tickets = (
        replace(ticket, follows=mandates.governing(db, ticket.id).follows) if ticket.id in stopped else ticket
        for ticket in situation.tickets
    )
    return replace(situation, tickets=tuple(tickets))


def _overtake(db: Session, earlier: StoredEvent, stop: StoredEvent) -> None:
    """Or a resume would wait behind it for hours."""
    # In Slack, even telling a command from talk can take a look-up, so whatever might be a stop is kept.
    may_be_stop = earlier.content and re.search(r"\bstop\b", earlier.content.text, re.IGNORECASE)
    if not may_be_stop and (row := leases.locked(db, StoredEvent, earlier.id)):
        events.set_aside(db, row, f"its look-up was still failing when {stop.name} stopped the work")
