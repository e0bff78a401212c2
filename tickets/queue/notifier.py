"""Wakes a process's consumers for what no commit of its own announces: other processes' writes, and timers."""

import asyncio
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, bindparam, func, select, true
from sqlalchemy.orm import Session

from adapters import clock
from rules.decisions import Decision
from tickets.db.ledger import Ledger, LedgerUnavailable, Work
from tickets.memory.tables import Extraction
from tickets.models.columns import Moment
from tickets.models.states import UNSENT, JobState, TicketState
from tickets.models.tables import Job, Leased, Outgoing, PeriodicTask, StoredEvent, Ticket
from tickets.queue.rpc import RpcCall

# How soon the work of other processes, a stop included, is noticed.
POLL_SECONDS = 0.5
# Consumers look this often whatever happens, for the few waits that no row's `due_at` records.
_LONGEST_REST = timedelta(seconds=10)

_UNFINISHED: dict[type[Leased], ColumnElement[bool]] = {
    StoredEvent: StoredEvent.decision.in_((Decision.PENDING, Decision.TRIAGE)),
    Ticket: Ticket.state.in_((TicketState.QUEUED, TicketState.RUNNING)),
    Outgoing: Outgoing.state.in_(UNSENT),
    Job: Job.state == JobState.OPEN,
    Extraction: Extraction.is_wanted == true(),
    RpcCall: true(),
    PeriodicTask: true(),
}
_SINCE = bindparam("since", type_=Moment)
_TIMERS = select(
    *(
        earliest.where(is_unfinished).scalar_subquery()
        for table, is_unfinished in _UNFINISHED.items()
        for earliest in (
            select(func.min(table.due_at)).where(table.due_at > _SINCE),
            select(func.min(table.lease_until)).where(table.due_at <= _SINCE, table.lease_until > _SINCE),
        )
    )
)


async def run(ledger: Ledger) -> None:
    """Until it is cancelled. At rest it costs one cheap query twice a second, and no consumer does anything."""
    loop = asyncio.get_running_loop()
    ledger.set_timer = lambda work, delay: (
        loop.is_closed() or loop.call_soon_threadsafe(loop.call_later, delay, ledger.wake, work)
    )
    seen: object = None
    woke_at = clock.now()
    due_at: datetime | None = None
    while True:
        try:
            if (version := await ledger.version()) != seen:
                seen, due_at = version, woke_at
            elif due_at is None:  # only at rest, since a busy ledger wakes them each time anyway
                due_at = await ledger.read(next_timer, woke_at)
        except LedgerUnavailable:
            due_at = woke_at
        if due_at and not woke_at <= clock.now() < due_at:  # the clock can also be set back
            woke_at, due_at = clock.now(), None
            for work in Work:
                ledger.wake(work)
        await asyncio.sleep(min(POLL_SECONDS, (due_at - clock.now()).total_seconds()) if due_at else POLL_SECONDS)


def next_timer(db: Session, since: datetime) -> datetime:
    """When the first row falls due, or loses its lease, after `since`."""
    moments: list[datetime] = list(filter(None, db.execute(_TIMERS, {"since": since}).one()))
    return min([since + _LONGEST_REST, *moments])
