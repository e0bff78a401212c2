"""Runs one periodic task, and commits its result. A poll's events are committed together with its cursor."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import one_line
from router.dependencies import RouterDeps
from router.failures import Failure, Refused
from router.periodic import Task, TaskResult
from router.source import Poller, PollPosition, PollResult
from rules.sources import SCHEDULE
from tickets.db.ledger import Work
from tickets.intake import polled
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
    task: Task | Poller
    work: Work = Work.PERIODIC

    def claim(self, db: Session, limit: int) -> list[Lease[PeriodicTask]]:
        if self.task.root == SCHEDULE and leases.is_paused(db):
            return []  # afterwards only the latest due time is made up, and not one for every hour
        return periodic.claim(db, self.task.root, limit, self.router.timing.lease_seconds)

    async def handle(self, lease: Lease[PeriodicTask]) -> None:
        ledger, began = self.router.ledger, clock.now()
        row = await ledger.read(Session.get_one, PeriodicTask, lease.id)
        floor = max(row.started_at, began - timedelta(hours=self.router.timing.catch_up_hours))
        try:
            if isinstance(self.task, Task):
                await ledger.write(finish_task, lease, await self.task.run(row.cursor or {}, floor), began, floor)
            else:
                await self._poll(self.task, lease, row, began, floor)
        except Failure as error:
            await ledger.write(self.record_error, lease, error)

    def record_error(self, db: Session, lease: Lease[PeriodicTask], error: Exception) -> None:
        row = leases.hold(db, lease)
        _note_problem(row, str(error) or type(error).__name__)
        # A stop can go unheard during a rate limit just as during an outage of our own.
        row.is_behind = not isinstance(error, Refused) and row.attempts < _ATTEMPTS_WORTH_WAITING
        RETRY.apply(db, row, error, self.router.timing)

    async def _poll(
        self, poller: Poller, lease: Lease[PeriodicTask], feed: PeriodicTask, began: datetime, floor: datetime
    ) -> None:
        since = max(feed.read_until, floor)
        result = await poller.read(PollPosition(feed.name, since, floor, feed.cursor or {}, feed.is_behind))
        news = await self.router.ledger.write(finish_poll, lease, result, began, floor)
        if feed.read_until < floor and result.children is None:
            log.warning("feed.gap", feed=feed.name, since=feed.read_until, until=floor, why="past catch_up_hours")
        if news and result.on_news:
            result.on_news(news)


def finish_task(db: Session, lease: Lease[PeriodicTask], result: TaskResult, began: datetime, floor: datetime) -> None:
    if row := _hold_unless_set_back(db, lease, began, floor):
        _reschedule(row, result, began)


def finish_poll(
    db: Session, lease: Lease[PeriodicTask], result: PollResult, began: datetime, floor: datetime
) -> Sequence[Arrival]:
    """Returns the arrivals that were new."""
    if not (feed := _hold_unless_set_back(db, lease, began, floor)):
        return []
    news = polled.store_news(db, result.arrivals, floor)
    if result.children is not None:
        periodic.keep_children(db, feed, result.children)
    _reschedule(feed, TaskResult(result.again_in, result.cursor, result.problem), began)
    feed.is_behind |= result.is_partial
    return news


def _hold_unless_set_back(
    db: Session, lease: Lease[PeriodicTask], began: datetime, floor: datetime
) -> PeriodicTask | None:
    """If the time went back during a run, it starts again: its cursor would skip all that comes until then."""
    row = leases.hold(db, lease)
    if max(began, floor) <= max(row.started_at, clock.now()):
        return row
    leases.finish(row)
    leases.postpone(row, 0)
    return None


def _reschedule(row: PeriodicTask, result: TaskResult, began: datetime) -> None:
    was_hurried = row.due_at > began
    row.cursor, row.read_until, row.is_behind = result.state, began, was_hurried
    _note_problem(row, result.problem)
    leases.finish(row)
    leases.postpone(row, 0 if was_hurried else result.again_in)


def _note_problem(row: PeriodicTask, problem: str | None) -> None:
    """Logs a problem once, however long it lasts."""
    problem = problem and one_line(redact(problem), 400)
    if problem and problem != row.error:
        log.warning("feed.failed", feed=row.name, error=problem)
    row.error = problem
