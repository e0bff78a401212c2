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
from router.notifications.recipients import PendingItem, Recipients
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
from tickets.reports.attention_items import Kind, Need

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
    items: list[PendingItem]


@dataclass
class Reminders:
    router: RouterDeps
    settings: ReminderSettings
    console: str | None
    root: str = "reminders"
    _recipients: Recipients | None = field(default=None, init=False)

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        """Kept look-ups can show that nobody is owed a message. Only fresh ones decide who gets one."""
        items, again_in = await self.router.ledger.read(self._items), self.settings.every_seconds
        if not any(self._has_waited(each.need) for each in items):
            return TaskResult(again_in)
        if self._recipients and clock.now() - self._recipients.made_at < _LOOK_UPS_KEPT:
            owed, problem = await self._owed(items, self._recipients)
            if not owed:
                return TaskResult(again_in, problem=problem)
        self._recipients = Recipients(self.router)
        owed, problem = await self._owed(items, self._recipients)
        for person in owed:
            await self.router.ledger.write(self.queue_reminder, person)
        return TaskResult(again_in, problem=problem)

    def queue_reminder(self, db: Session, person: _Person) -> None:
        lock_name(db, f"reminder:{person.account}")
        if self._is_owed(db, person):
            reminder = Reminder(
                place=place_of(person.account),
                needs=tuple((each.ticket.id, each.need.id) for each in person.items),
                not_after=self.settings.may_send_until(clock.now().astimezone(person.zone)),
                console=self.console,
            )
            outbox.post_without_ticket(db, person.items[0].rule.name, reminder)
            log.info("reminder.queued", to=person.account, things=len(person.items))

    async def _owed(self, items: list[PendingItem], recipients: Recipients) -> tuple[list[_Person], str | None]:
        theirs, problem = defaultdict(list), None
        for item in items:
            try:
                for account in await recipients.of(item):
                    theirs[account].append(item)
            except Failure as error:  # one repository that cannot be asked must not silence the rest
                problem = problem or f"nobody is reminded of {item.ticket.name}: {error}"
        people = [
            _Person(account, zone, own)
            for account, own in theirs.items()
            if (zone := self._zone(await recipients.time_zone(account)))
        ]
        return [each for each in people if await self.router.ledger.read(self._is_owed, each)], problem

    def _is_owed(self, db: Session, person: _Person) -> bool:
        """One thing that is due brings all the others along, so that they cost no message of their own."""
        settings, now, waiting = self.settings, clock.now(), [each.need for each in person.items]
        local = now.astimezone(person.zone)
        if settings.is_quiet(local):
            return False
        gap, midnight = timedelta(hours=settings.after_hours), local.replace(hour=0, minute=0, second=0, microsecond=0)
        earliest = min(midnight, now - gap, *(need.since for need in waiting))
        earlier = _earlier(db, place_of(person.account).thread, earliest)
        if sum(at >= midnight for at, _ in earlier) >= settings.daily_cap or any(at > now - gap for at, _ in earlier):
            return False
        return any(self._is_due(need, earlier) for need in waiting)

    def _items(self, db: Session) -> list[PendingItem]:
        if pause.current(db):
            return []
        policy, found = self.router.policy, []
        for need in attention.newer_than(db, clock.now() - timedelta(days=self.settings.give_up_days), _MAX_CONSIDERED):
            # A thread that refuses our posts is the operator's to mend.
            if need.ticket_id and need.kind in _KINDS and need.reason != Parked.DELIVERY_FAILED:
                history = mandates.history(db, need.ticket_id)
                if (rule := policy.rule(history[-1].rule)) and policy.is_live(rule.name):
                    people = requesters.of(db, need.ticket_id, GateName(need.gate)) if need.gate else []
                    found.append(PendingItem(need, db.get_one(Ticket, need.ticket_id), history, rule, people))
        return found

    def _has_waited(self, need: Need) -> bool:
        return clock.now() - need.since >= timedelta(hours=self.settings.after_hours)

    def _is_due(self, need: Need, earlier: list[tuple[datetime, set[str]]]) -> bool:
        times = [at for at, told in earlier if need.id in told]
        is_rested = not times or clock.now() - max(times) >= timedelta(hours=self.settings.repeat_hours)
        return self._has_waited(need) and is_rested and len(times) < MAX_REPEATS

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
        (row.created_at, {need_id for _, need_id in row.write.needs})
        for row in db.scalars(rows)
        if isinstance(row.write, Reminder)
    ]
