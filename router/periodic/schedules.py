"""Turns each due time of a schedule into an event, whose trigger key makes it happen once."""

from collections import deque
from datetime import UTC, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

import structlog
from cronsim import CronSim

from adapters import clock
from router.source import PollPosition, PollResult
from rules.events import Actor, Event, Form, Place
from rules.policy import Schedule
from rules.sources import SCHEDULE
from tickets.db.live_config import LiveConfig
from tickets.intake.events import Arrival

log = structlog.get_logger()

_KIND = "schedule.due"
# Well within any catch-up age, so that a quiet schedule never looks like an outage.
_LOOK_EVERY_SECONDS = 300


class SchedulePoller:
    root = SCHEDULE

    def __init__(self, live_config: LiveConfig) -> None:
        self._live_config = live_config

    async def read(self, position: PollPosition) -> PollResult:
        schedules = {f"{SCHEDULE}:{schedule.name}": schedule for schedule in self._live_config.policy.schedules}
        schedule = schedules.get(position.name)
        if schedule is None:
            return PollResult(_LOOK_EVERY_SECONDS, children=schedules if position.name == self.root else None)
        now, timetable = clock.now(), {"cron": schedule.cron, "timezone": schedule.timezone}
        # A new or changed timetable starts now, and owes nothing for the past.
        since = position.since if position.cursor == timetable else now
        passed = deque(enumerate(takewhile(lambda due: due <= now, due_times(schedule, since))), maxlen=1)
        arrivals = []
        for skipped, due in passed:
            if skipped:
                log.warning("schedule.skipped", schedule=schedule.name, runs=skipped, why="only the latest is made up")
            arrivals.append(_arrival(schedule, due))
        wait = (next(due_times(schedule, now)) - now).total_seconds()
        return PollResult(min(wait, _LOOK_EVERY_SECONDS), arrivals, timetable)


def due_times(schedule: Schedule, after: datetime) -> CronSim:
    return CronSim(schedule.cron, after.astimezone(ZoneInfo(schedule.timezone)))


def _arrival(schedule: Schedule, due: datetime) -> Arrival:
    key = f"{SCHEDULE}:{schedule.name}:{due.astimezone(UTC).isoformat()}"
    event = Event(
        source=SCHEDULE,
        kind=_KIND,
        form=Form.DUE,
        key=key,
        occurred_at=due,
        sender=Actor(source=SCHEDULE, id=schedule.name, login=schedule.name),
        repo=schedule.repo,
        place=Place(thread=schedule.report_to),
        text=f"{schedule.name}, due {due:%a %Y-%m-%d %H:%M} {schedule.timezone}",
    )
    return Arrival(SCHEDULE, key, _KIND, b"", event, schedule.name)
