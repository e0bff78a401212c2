"""One round of the watchdog. It remembers since when it has seen each anomaly, even across a restart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy.orm import Session

from adapters import clock
from router.dependencies import RouterDeps
from router.messages.attention import alarm_notice
from router.periodic import TaskResult
from router.slack.names import place_of
from router.watchdog import PREFIX, Anomaly, backlogs, progress, silence
from router.watchdog.settings import Expectations, WatchdogSettings
from tickets.budgets import daily
from tickets.core import alarms
from tickets.delivery import outbox
from tickets.models.writes import Notice
from tickets.queue import model_outages, pause

# A longer gap between rounds, beside a dead router's lease, means that nothing was running.
_MISSED_ROUNDS = 3


class WatchdogState(BaseModel):
    awake_since: datetime
    last_round: datetime
    first_seen: dict[str, tuple[str, datetime]] = {}  # by key: an anomaly's progress, and since when it has had it


@dataclass
class Watchdog:
    router: RouterDeps
    settings: WatchdogSettings
    expected: Expectations
    root: str = "watchdog"
    started_at: datetime = field(default_factory=lambda: clock.now())

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        ledger, again_in = self.router.ledger, self.settings.every_seconds
        paused = await ledger.read(pause.current)
        if paused or ledger.was_full_lately:  # turns that wait for room are not hung
            return TaskResult(again_in)
        seen = self._next_state(WatchdogState.model_validate(state) if state else None)
        anomalies = await ledger.read(lambda db: list(self._anomalies(db, seen)))
        now, before = clock.now(), seen.first_seen
        seen.first_seen = {
            each.key: before[each.key]
            if each.key in before and before[each.key][0] == each.progress
            else (each.progress, now)
            for each in anomalies
        }
        faults = [each for each in anomalies if (now - seen.first_seen[each.key][1]).total_seconds() >= each.grace]
        for fault in faults:
            if fault.repair:  # a transaction each, because each locks a ticket
                await ledger.write(repair_ticket, fault)
        await ledger.write(self.update_alarms, [each for each in faults if not each.repair], set(seen.first_seen))
        return TaskResult(again_in, seen.model_dump(mode="json"))

    def update_alarms(self, db: Session, faults: list[Anomaly], present: set[str]) -> None:
        daily.clear_alarms(db, self.router.budgets)
        model_outages.keep_probing(db)
        active = {alarm.key for alarm in alarms.active(db, PREFIX)}
        for key in sorted(active - present):
            alarms.clear(db, key)
        for each in faults:
            if each.key not in active:
                alarms.raise_once(
                    db, each.key, each.title, each.text, ticket_id=each.ticket_id, is_listed=each.is_listed
                )
        news, channel = alarms.take_new(db), self.settings.channel
        if news and channel and self.router.policy.is_live(None):
            notice = Notice(place=place_of(channel), text=alarm_notice(news), is_alarm=True)
            outbox.post_without_ticket(db, None, notice)

    def _next_state(self, seen: WatchdogState | None) -> WatchdogState:
        now = clock.now()
        longest = _MISSED_ROUNDS * self.settings.every_seconds + self.router.timing.lease_seconds
        if seen is None or not 0 <= (now - seen.last_round).total_seconds() <= longest:
            return WatchdogState(awake_since=now, last_round=now)
        return WatchdogState(
            awake_since=max(seen.awake_since, self.started_at), last_round=now, first_seen=seen.first_seen
        )

    def _anomalies(self, db: Session, seen: WatchdogState) -> Iterator[Anomaly]:
        settings, expected, policy = self.settings, self.expected, self.router.policy
        yield from progress.hung_turns(db, settings, expected)
        yield from progress.idle_queue(db, settings, expected, policy)
        yield from progress.missing_hosts(db, settings, expected)
        yield from progress.empty_waits(db, settings)
        yield from backlogs.stale_gates(db, settings, policy)
        yield from backlogs.stuck_writes(db, settings, policy)
        yield from backlogs.failing_models(db, settings)
        yield from silence.unreadable_feeds(db, settings)
        yield from silence.silent_sources(db, settings, expected, seen.awake_since)


def repair_ticket(db: Session, fault: Anomaly) -> None:
    assert fault.repair
    fault.repair(db)
