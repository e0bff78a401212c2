"""Queues one message for each person who has kept something waiting. The outbox is the record of who was told."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.attention.deciders import Deciders, Matter
from router.attention.settings import ReminderSettings
from router.context import Router
from router.failures import Failure
from router.feeds import Position, Reading
from router.slack import reads
from router.slack.names import place_of
from tickets import mandates, needs, outbox, pause
from tickets.database import lock_name
from tickets.need_items import Kind, Need
from tickets.schema import Outgoing, Ticket
from tickets.states import Parked, WriteState
from tickets.writes import Reminder

log = structlog.get_logger()

MAX_REPEATS = 3
_MAX_CONSIDERED = 500
_KINDS = (Kind.GATE, Kind.QUESTION, Kind.PARKED)


@dataclass
class Reminders:
    router: Router
    settings: ReminderSettings
    console: str | None
    root: str = "reminders"

    async def read(self, position: Position) -> Reading:
        matters = await self.router.ledger.read(self._matters)
        problem = None
        if any(map(self._has_waited, (each.need for each in matters))):
            deciders, theirs = Deciders(self.router), defaultdict(list)
            for matter in matters:
                try:
                    for account in await deciders.of(matter):
                        theirs[account].append(matter)
                except Failure as error:  # one repository that cannot be asked must not silence the rest
                    problem = problem or f"nobody is reminded of {matter.ticket.name}: {error}"
            for account, own in theirs.items():
                if zone := await self._zone_of(account):
                    await self.router.ledger.write(self.queue_reminder, account, own, zone)
        return Reading(self.settings.every_seconds, problem=problem)

    def queue_reminder(self, db: Session, account: str, matters: list[Matter], zone: ZoneInfo) -> None:
        """One thing that is due brings all the others along, so that they cost no message of their own."""
        settings, now = self.settings, clock.now()
        local, place = now.astimezone(zone), place_of(account)
        if settings.is_quiet(local):
            return
        lock_name(db, f"reminder:{account}")
        gap, midnight = timedelta(hours=settings.after_hours), local.replace(hour=0, minute=0, second=0, microsecond=0)
        earlier = _earlier(db, place.thread, min(midnight, now - gap, *(each.need.since for each in matters)))
        if sum(at >= midnight for at, _ in earlier) >= settings.daily_cap or any(at > now - gap for at, _ in earlier):
            return
        if any(self._is_due(each.need, earlier) for each in matters):
            reminder = Reminder(
                place=place,
                needs=tuple((each.ticket.id, each.need.id) for each in matters),
                not_after=settings.may_send_until(local),
                console=self.console,
            )
            outbox.post_without_ticket(db, matters[0].rule.name, reminder)
            log.info("reminder.queued", to=account, things=len(matters))

    def _matters(self, db: Session) -> list[Matter]:
        if pause.standing(db):
            return []
        policy, found = self.router.policy, []
        for need in needs.page(db, limit=_MAX_CONSIDERED).items:
            # A thread that refuses our posts is the operator's to mend.
            if need.ticket_id and need.kind in _KINDS and need.reason != Parked.DELIVERY_FAILED:
                history = mandates.history(db, need.ticket_id)
                if (rule := policy.rule(history[-1].rule)) and policy.is_live(rule.name):
                    found.append(Matter(need, db.get_one(Ticket, need.ticket_id), history, rule))
        return found

    def _has_waited(self, need: Need) -> bool:
        return clock.now() - need.since >= timedelta(hours=self.settings.after_hours)

    def _is_due(self, need: Need, earlier: list[tuple[datetime, set[str]]]) -> bool:
        times = [at for at, told in earlier if need.id in told]
        is_rested = not times or clock.now() - max(times) >= timedelta(hours=self.settings.repeat_hours)
        return self._has_waited(need) and is_rested and len(times) < MAX_REPEATS

    async def _zone_of(self, account: str) -> ZoneInfo | None:
        """None for an account that has gone."""
        name = await reads.time_zone(self.router.slack, account)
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
