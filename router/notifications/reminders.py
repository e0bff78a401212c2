"""Queues one message for each person who has kept something waiting. The outbox is the record of who was told."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.dependencies import RouterDeps
from router.failures import Failure
from router.notifications.recipients import Recipients, Subject
from router.notifications.settings import ReminderSettings
from router.periodic import TaskResult
from router.slack.names import place_of
from rules.scope import GateName
from tickets.approval import requesters
from tickets.core import mandates
from tickets.db.database import lock_name
from tickets.delivery import outbox
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.models.writes import Reminder
from tickets.queue import pause
from tickets.reports import attention
from tickets.reports.attention_items import AttentionItem, Kind

log = structlog.get_logger()

MAX_REPEATS = 3
"""Posts: the reminders of one thing."""
_MAX_CONSIDERED = 500
_KINDS = (Kind.GATE, Kind.QUESTION, Kind.PARKED)
# Asking about every approver of every repository in each round would use up GitHub's rate limit.
_LOOK_UPS_KEPT = timedelta(hours=1)


@dataclass(frozen=True)
class _Person:
    account: str
    zone: ZoneInfo
    subjects: list[Subject]


@dataclass
class ReminderTask:
    router: RouterDeps
    settings: ReminderSettings
    console: str | None
    root: str = "reminders"
    _recipients: Recipients | None = field(default=None, init=False)

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        """Kept look-ups can show that nobody is owed a message. Only fresh ones decide who gets one."""
        subjects, again_in = await self.router.ledger.read(self._subjects), self.settings.every_seconds
        if not any(self._has_waited(each.item) for each in subjects):
            return TaskResult(again_in)
        if self._recipients and clock.now() - self._recipients.made_at < _LOOK_UPS_KEPT:
            owed, problem = await self._owed(subjects, self._recipients)
            if not owed:
                return TaskResult(again_in, problem=problem)
        self._recipients = Recipients(self.router)
        owed, problem = await self._owed(subjects, self._recipients)
        for person in owed:
            await self.router.ledger.write(self.queue_reminder, person)
        return TaskResult(again_in, problem=problem)

    def queue_reminder(self, db: Session, person: _Person) -> None:
        lock_name(db, f"reminder:{person.account}")
        if self._is_owed(db, person):
            reminder = Reminder(
                place=place_of(person.account),
                needs=tuple((each.ticket.id, each.item.id) for each in person.subjects),
                not_after=self.settings.may_send_until(clock.now().astimezone(person.zone)),
                console=self.console,
            )
            outbox.post_without_ticket(db, person.subjects[0].rule.name, reminder)
            log.info("reminder.queued", to=person.account, things=len(person.subjects))

    async def _owed(self, subjects: list[Subject], recipients: Recipients) -> tuple[list[_Person], str | None]:
        theirs, problem = defaultdict(list), None
        for subject in subjects:
            try:
                for account in await recipients.of(subject):
                    theirs[account].append(subject)
            except Failure as error:  # one repository that cannot be asked must not silence the rest
                problem = problem or f"nobody is reminded of {subject.ticket.name}: {error}"
        people = [
            _Person(account, zone, own)
            for account, own in theirs.items()
            if (zone := self._zone(await recipients.time_zone(account)))
        ]
        return [each for each in people if await self.router.ledger.read(self._is_owed, each)], problem

    def _is_owed(self, db: Session, person: _Person) -> bool:
        """One thing that is due brings all the others along, so that they cost no message of their own."""
        settings, now, waiting = self.settings, clock.now(), [each.item for each in person.subjects]
        local = now.astimezone(person.zone)
        if settings.is_quiet(local):
            return False
        gap, midnight = timedelta(hours=settings.after_hours), local.replace(hour=0, minute=0, second=0, microsecond=0)
        earliest = min(midnight, now - gap, *(item.since for item in waiting))
        earlier = _earlier(db, place_of(person.account).thread, earliest)
        if sum(at >= midnight for at, _ in earlier) >= settings.daily_cap or any(at > now - gap for at, _ in earlier):
            return False
        return any(self._is_due(item, earlier) for item in waiting)

    def _subjects(self, db: Session) -> list[Subject]:
        if pause.current(db):
            return []
        policy, found = self.router.policy, []
        for item in attention.newer_than(db, clock.now() - timedelta(days=self.settings.give_up_days), _MAX_CONSIDERED):
            # A thread that refuses our posts is the operator's to mend.
            if item.ticket_id and item.kind in _KINDS and item.reason != Parked.DELIVERY_FAILED:
                history = mandates.history(db, item.ticket_id)
                if (rule := policy.rule(history[-1].rule)) and policy.is_live(rule.name):
                    people = requesters.of(db, item.ticket_id, GateName(item.gate)) if item.gate else []
                    found.append(Subject(item, db.get_one(Ticket, item.ticket_id), history, rule, people))
        return found

    def _has_waited(self, item: AttentionItem) -> bool:
        return clock.now() - item.since >= timedelta(hours=self.settings.after_hours)

    def _is_due(self, item: AttentionItem, earlier: list[tuple[datetime, set[str]]]) -> bool:
        times = [at for at, told in earlier if item.id in told]
        is_rested = not times or clock.now() - max(times) >= timedelta(hours=self.settings.repeat_hours)
        return self._has_waited(item) and is_rested and len(times) < MAX_REPEATS

    def _zone(self, name: str | None) -> ZoneInfo | None:
        """None for an account that has gone."""
        try:
            return None if name is None else ZoneInfo(name or self.settings.timezone)
        except (KeyError, ValueError, OSError):
            return ZoneInfo(self.settings.timezone)


def _earlier(db: Session, destination: str, since: datetime) -> list[tuple[datetime, set[str]]]:
    """When each was sent, and what it was about. Failed ones count, so that a refusal is not tried all day."""
    rows = select(Outgoing).where(
        Outgoing.destination == destination,
        Outgoing.kind == "reminder",
        Outgoing.state != WriteState.WITHDRAWN,
        Outgoing.created_at >= since,
    )
    return [
        (row.created_at, {item_id for _, item_id in row.write.needs})
        for row in db.scalars(rows)
        if isinstance(row.write, Reminder)
    ]
