"""Just before a ticket's write leaves, its threads are read afresh: a webhook can be lost, and a poll is old."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.delivery import attempts
from router.dependencies import RouterDeps
from router.failures import Deferred, Failure, Refused, ThreadsUnread, Unauthorized
from router.routing import pending_stops
from router.source import OpenedThread
from rules.events import Place
from rules.sources import TERMINAL
from tickets.core import audit, lifecycle, mandates
from tickets.intake.events import Arrival
from tickets.intake.polled import store_news
from tickets.models.tables import Outgoing, StoredEvent, Subscription, Ticket
from tickets.models.writes import Write
from tickets.queue.leases import Lease, LeaseLost


@dataclass(frozen=True)
class _Threads:
    names: list[str]
    since: datetime  # when the ticket was asked for
    wanted_at: datetime  # when a person last asked for it, approved it or resumed it


async def run(router: RouterDeps, lease: Lease[Outgoing], ticket: Ticket, write: Write) -> None:
    """Raises unless the write may leave now. Nothing slow may come between this and its first byte."""
    if ticket.source != TERMINAL:  # over which nobody in a thread has a say
        await read_afresh(router, lease, ticket, write)
    if why := await router.ledger.read(attempts.why_not_now, lease, router):
        raise Deferred(why, attempts.SHORT_WAIT_SECONDS)


async def read_afresh(router: RouterDeps, lease: Lease[Outgoing], ticket: Ticket, write: Write) -> None:
    threads = await router.ledger.read(_threads_of, ticket)
    try:
        opened, news = await _read(router, threads, ticket.pull if write.precedes_merge else None)
    except Unauthorized:
        raise
    except Failure as error:
        raise ThreadsUnread(f"cannot check its threads for a stop: {error}", error.after) from error
    must_wait = bool(news) and await router.ledger.write_first(wait_for_news, lease, router, news, threads.since)
    if must_wait:
        raise LeaseLost("its threads have news")
    home = opened.get(ticket.thread)
    if home and write.precedes_merge and home.closed_at and home.closed_at > threads.wanted_at:
        raise Refused(f"#{ticket.thread.rpartition('#')[2]} was closed meanwhile, so this may no longer be wanted.")


def wait_for_news(
    db: Session, lease: Lease[Outgoing], router: RouterDeps, news: list[Arrival], since: datetime
) -> bool:
    """One commit stores the news and takes the write back, so that a stop does not find it on its way."""
    ticket = lifecycle.lock(db, db.get_one(Outgoing, lease.id).ticket_id or 0)
    if not (store_news(db, news, since) and pending_stops.has_unrouted(db, ticket, router)):
        return False
    attempts.record_failure(db, lease, Deferred("news", attempts.SHORT_WAIT_SECONDS), router, was_sending=True)
    return True


async def _read(
    router: RouterDeps, threads: _Threads, own_pull: int | None
) -> tuple[dict[str, OpenedThread], list[Arrival]]:
    found = await asyncio.gather(
        *(router.source(Place(thread=name).source).open_thread(name) for name in threads.names)
    )
    opened = {name: thread for name, thread in zip(threads.names, found, strict=True) if thread}
    # The messages are read last, and all at once, so that none has had time to grow old.
    news = await asyncio.gather(*(thread.read(threads.since, own_pull) for thread in opened.values()))
    return opened, sorted((arrival for each in news for arrival in each), key=_written_at)


def _written_at(arrival: Arrival) -> datetime:
    assert arrival.event
    return arrival.event.occurred_at


def _threads_of(db: Session, ticket: Ticket) -> _Threads:
    def when(event_id: int | None, otherwise: datetime) -> datetime:
        written = db.scalar(select(StoredEvent.occurred_at).where(StoredEvent.id == event_id))
        return min(written or otherwise, otherwise)

    asked = [when(mandate.event_id, mandate.created_at) for mandate in mandates.history(db, ticket.id)]
    wanted = list(asked)
    if entry := audit.latest(db, ticket.id, "gate.approved", "ticket.resumed"):
        via = entry.details.get("via", "")
        wanted.append(when(int(via[2:]) if via.startswith("E-") else None, entry.at))
    followed = db.scalars(select(Subscription.thread).where(Subscription.ticket_id == ticket.id))
    names = [name for name in followed if Place(thread=name).is_thread]
    # Sources date their events in whole seconds.
    return _Threads(names, min(asked).replace(microsecond=0), max(wanted))
