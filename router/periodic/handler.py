"""Reads one feed, and commits its events together with its cursor."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import one_line
from router.dependencies import RouterDeps
from router.failures import Failure, Refused
from router.periodic import Poller, PollPosition, PollResult
from rules.events import GITHUB, SCHEDULE, SLACK, Event, Form
from tickets.db.ledger import Work
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import PeriodicTask
from tickets.queue import leases, periodic
from tickets.queue.leases import Lease
from tickets.queue.retries import RetryPolicy

log = structlog.get_logger()

# A task is never given up. Only a person can mend a refusal, so asking often is no use.
RETRY = RetryPolicy(attempts=sys.maxsize, seconds_for={Refused: 900})
# Past this many failures, about eight minutes, approved writes stop waiting for the feed to catch up.
_ATTEMPTS_WORTH_WAITING = 8


@dataclass
class PeriodicHandler:
    router: RouterDeps
    reader: Poller
    work: Work = Work.PERIODIC

    def claim(self, db: Session, limit: int) -> list[Lease[PeriodicTask]]:
        if self.reader.root == SCHEDULE and leases.is_paused(db):
            return []  # afterwards only the latest due time is made up, and not one for every hour
        return periodic.claim(db, self.reader.root, limit, self.router.timing.lease_seconds)

    async def handle(self, lease: Lease[PeriodicTask]) -> None:
        ledger, began = self.router.ledger, clock.now()
        feed = await ledger.read(Session.get_one, PeriodicTask, lease.id)
        floor = max(feed.started_at, began - timedelta(hours=self.router.timing.catch_up_hours))
        try:
            since = max(feed.read_until, floor)
            reading = await self.reader.read(PollPosition(feed.name, since, floor, feed.cursor or {}, feed.is_behind))
        except Failure as error:
            await ledger.write(self.record_error, lease, error)
            return
        news = await ledger.write(store_reading, lease, reading, began, floor)
        is_source = feed.root in (GITHUB, SLACK, SCHEDULE)  # a timer, such as the watchdog, has nothing to miss
        if is_source and feed.read_until < floor and reading.children is None:
            log.warning("feed.gap", feed=feed.name, since=feed.read_until, until=floor, why="past catch_up_hours")
        if news and reading.on_news:
            reading.on_news(news)

    def record_error(self, db: Session, lease: Lease[PeriodicTask], error: Exception) -> None:
        feed = leases.hold(db, lease)
        _show(feed, str(error) or type(error).__name__)
        # A stop can go unheard during a rate limit just as during an outage of our own.
        feed.is_behind = not isinstance(error, Refused) and feed.attempts < _ATTEMPTS_WORTH_WAITING
        RETRY.apply(db, feed, error, self.router.timing)


def store_reading(
    db: Session, lease: Lease[PeriodicTask], reading: PollResult, began: datetime, floor: datetime
) -> Sequence[Arrival]:
    feed = leases.hold(db, lease)
    if max(began, floor) > max(feed.started_at, clock.now()):
        # The time went back during the reading, whose cursor would skip all that comes until then.
        leases.finish(feed)
        leases.postpone(feed, 0)
        return []
    news = store_news(db, reading.arrivals, floor)
    if reading.children is not None:
        periodic.keep_children(db, feed, reading.children)
    was_hurried = feed.due_at > began
    feed.cursor, feed.read_until, feed.is_behind = reading.cursor, began, reading.is_partial or was_hurried
    _show(feed, reading.problem)
    leases.finish(feed)
    leases.postpone(feed, 0 if was_hurried else reading.again_in)
    return news


def store_news(db: Session, arrivals: Sequence[Arrival], floor: datetime) -> Sequence[Arrival]:
    """Returns those that the ledger did not have."""
    known = periodic.last_forms(db, [arrival.event.key for arrival in arrivals if arrival.event])
    news = [fresh for arrival in arrivals if (fresh := _as_news(arrival, known, floor))]
    stored = events.store_events(db, news) if news else ()
    return [arrival for arrival in news if (arrival.source, arrival.delivery_id) in stored]


def _show(feed: PeriodicTask, problem: str | None) -> None:
    """Logs a problem once, however long it lasts."""
    problem = problem and one_line(redact(problem), 400)
    if problem and problem != feed.error:
        log.warning("feed.failed", feed=feed.name, error=problem)
    feed.error = problem


def _as_news(arrival: Arrival, known: Mapping[str, Event], floor: datetime) -> Arrival | None:
    """A message that is stored already is news only if it now reads differently, and then it is an edit."""
    event = arrival.event
    if event is None:
        return None
    before = known.get(event.key)
    if before is None or _happened_again(event, before):
        return arrival if event.occurred_at >= floor else None
    if event.edited_at is None or event.edited_at < max(floor, before.occurred_at) or event.text == before.text:
        return None
    edit = {"form": Form.EDIT, "text_before": before.text, "occurred_at": event.edited_at}
    return replace(arrival, event=event.model_copy(update=edit))


def _happened_again(event: Event, before: Event) -> bool:
    """Rules may have dropped the first time that a label was put on, and allow the second."""
    if event.form not in (Form.LABEL, Form.ACTIVITY, Form.CHECK):
        return False
    is_by_another = event.form is not Form.CHECK and event.sender.id != before.sender.id
    return event.occurred_at > before.occurred_at or (is_by_another and event.occurred_at == before.occurred_at)
