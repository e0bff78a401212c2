"""Queues the digest for Slack, once for each due time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.dependencies import RouterDeps
from router.notifications.settings import DigestSettings
from router.periodic import TaskResult
from router.slack.names import place_of
from tickets.db.database import lock_name
from tickets.delivery import outbox
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing
from tickets.models.writes import Digest
from tickets.queue import pause

_LOOK_EVERY_SECONDS = 60


@dataclass
class DigestTask:
    router: RouterDeps
    settings: DigestSettings
    console: str | None
    root: str = "digest"

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        if not self.router.policy.is_live(None):
            return TaskResult(_LOOK_EVERY_SECONDS)  # with no state, so that going live owes nothing
        settings, now = self.settings, clock.now()
        timetable = f"{settings.cron} {settings.timezone}"
        # A new or changed timetable starts now.
        began = datetime.fromisoformat(state["began"]) if state.get("timetable") == timetable else now
        local = now.astimezone(ZoneInfo(settings.timezone))
        earlier = CronSim(settings.cron, local + timedelta(seconds=1), reverse=True)
        if (due := next(earlier)) >= max(began, floor):
            await self.router.ledger.write(self.queue_digest, due, next(earlier))
        wait = next(CronSim(settings.cron, local)).timestamp() - now.timestamp()
        return TaskResult(min(wait, _LOOK_EVERY_SECONDS), {"timetable": timetable, "began": began.isoformat()})

    def queue_digest(self, db: Session, due: datetime, due_before: datetime) -> None:
        """The outbox itself records which due times are dealt with."""
        place = place_of(self.settings.channel)
        lock_name(db, "digest")
        digests = select(Outgoing).where(Outgoing.destination == place.thread, Outgoing.kind == "digest")
        last = db.scalar(digests.order_by(Outgoing.id.desc()).limit(1).with_for_update())
        since = due_before
        if last and isinstance(last.write, Digest):
            if last.write.due >= due:
                return
            since = last.write.due if last.state is WriteState.SENT else last.write.since
        if pause.current(db):
            return
        if last and last.state in (WriteState.PENDING, WriteState.FAILED):
            outbox.close(db, last, WriteState.WITHDRAWN, "a newer digest replaces it")
        settings = self.settings
        digest = Digest(
            place=place, due=due, since=since, timezone=settings.timezone, shows=settings.shows, console=self.console
        )
        outbox.post_without_ticket(db, None, digest)
