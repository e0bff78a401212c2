"""A daemon with a schedule, and a clock that a test sets."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from adapters import clock
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO
from tickets.models.tables import PeriodicTask

DAILY = {
    "name": "daily",
    "cron": "0 9 * * *",
    "timezone": "Europe/Berlin",
    "prompt": "List what is misspelt.",
    "repo": REPO,
    "report_to": f"{REPO}#1",
}


class ScheduleHarness:
    """Starts the daemon on an issue that exists, and moves its clock."""

    def __init__(self, world, monkeypatch):
        self.world = world
        self._shift = timedelta()
        monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + self._shift)
        self._set("2024-06-03 06:00")  # 08:00 in Berlin

    def start(self, **changes):
        self.world.start(schedules=[DAILY | changes])
        if not self.world.github.issues:
            self.world.github.open_issue("maintainer", "Reports", "They go here.")
        self._await_reading()

    def go_to(self, moment):
        self._set(moment)
        if self.world.daemon.is_running:
            self._await_reading()

    def _set(self, moment):
        self._shift = datetime.fromisoformat(f"{moment}Z") - datetime.now(UTC)

    def _await_reading(self):
        child = select(PeriodicTask.due_at).where(
            PeriodicTask.name == "schedule:daily", PeriodicTask.cursor.is_not(None)
        )
        until(lambda: (due := self.world.ledger.query(lambda db: db.scalar(child))) and due > clock.now())
        self.world.settle()
