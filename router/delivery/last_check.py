"""Just before a ticket's write leaves, its threads are read afresh: a webhook can be lost, and a poll is old."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.attempt import ThreadsUnread
from router.delivery import attempts
from router.dependencies import RouterDeps
from router.failures import Deferred, Failure, Refused, Unauthorized
from router.github import thread_news
from router.github.thread_news import Topic
from router.routing import pending_stops
from router.slack import catch_up
from rules.events import GITHUB, SLACK, Place
from tickets.core import audit, lifecycle, mandates
from tickets.intake.events import Arrival
from tickets.intake.polled import store_news
from tickets.models.records import TERMINAL
from tickets.models.tables import Outgoing, StoredEvent, Subscription, Ticket
from tickets.models.writes import Enqueue, MarkReady, Merge, OpenPull, Push, Write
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
    # From then on, the merge itself has closed them.
    is_before_merge = isinstance(write, Push | OpenPull | MarkReady | Merge | Enqueue)
    try:
        topics, news = await _read(router, threads, ticket.pull if is_before_merge else None)
    except Unauthorized:
        raise
    except Failure as error:
        raise ThreadsUnread(f"cannot check its threads for a stop: {error}", error.after) from error
    must_wait = bool(news) and await router.ledger.write_first(wait_for_news, lease, router, news, threads.since)
    if must_wait:
        raise LeaseLost("its threads have news")
    home = topics.get(ticket.thread)
    if home and is_before_merge and home.closed_at and home.closed_at > threads.wanted_at:
        raise Refused(f"#{home.issue['number']} was closed meanwhile, so this may no longer be wanted.")


def wait_for_news(
    db: Session, lease: Lease[Outgoing], router: RouterDeps, news: list[Arrival], since: datetime
) -> bool:
    """One commit stores the news and takes the write back, so that a stop does not find it on its way."""
    ticket = lifecycle.lock(db, db.get_one(Outgoing, lease.id).ticket_id or 0)
    if not (store_news(db, news, since) and pending_stops.has_unrouted(db, ticket, router)):
        return False
    attempts.record_failure(db, lease, Deferred("news", attempts.SHORT_WAIT_SECONDS), router, was_sending=True)
    return True


async def _read(router: RouterDeps, threads: _Threads, own_pull: int | None) -> tuple[dict[str, Topic], list[Arrival]]:
    on_github = [name for name in threads.names if name.startswith(f"{GITHUB}:") and router.connection]
    in_slack = [name for name in threads.names if name.startswith(f"{SLACK}:") and router.slack_connection]
    found = await asyncio.gather(*(thread_news.topic_of(router, name) for name in on_github))
    topics = {name: topic for name, topic in zip(on_github, found, strict=True) if topic}
    # The messages are read last, and all at once, so that none has had time to grow old.
    readings = await asyncio.gather(
        *(thread_news.written_in(router, topic, threads.since, own_pull=own_pull) for topic in topics.values()),
        *(catch_up.written_in(router, name, threads.since) for name in in_slack),
    )
    return topics, sorted((arrival for reading in readings for arrival in reading), key=_written_at)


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
