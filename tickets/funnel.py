"""What became of the events that arrived in a period. Each event is in exactly one stage."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters import clock
from rules.decisions import Decision
from tickets.schema import StoredEvent
from tickets.sight import EVERYTHING, Sight

# In the order that an event meets them, with a label for each.
STAGES = {
    Decision.DUPLICATE: "Duplicate",
    Decision.DROPPED: "Dropped by rule",
    Decision.IGNORED: "Ignored by triage",
    Decision.ANSWERED: "Answered",
    Decision.COMMAND: "Command",
    Decision.FORWARDED: "Forwarded",
    Decision.OPENED: "Opened",
    Decision.PENDING: "Still pending",  # routing or triage
}
MAX_DAYS = 366


@dataclass
class Counts:
    stages: Counter[Decision] = field(default_factory=Counter)
    observed: Counter[Decision] = field(default_factory=Counter)  # those among them that were only recorded

    @property
    def received(self) -> int:
        return self.stages.total()

    def report(self) -> dict[str, Any]:
        return {
            "received": self.received,
            **{stage.value: self.stages[stage] for stage in STAGES},
            "observed": {stage.value: self.observed[stage] for stage in STAGES},
        }


@dataclass(frozen=True)
class Funnel:
    totals: Counts
    days: dict[date, Counts]  # in UTC, oldest first, quiet days too; at most the last MAX_DAYS

    def report(self) -> dict[str, Any]:
        days = [{"day": day.isoformat()} | counts.report() for day, counts in self.days.items()]
        return self.totals.report() | {"days": days}


def count(
    db: Session, since: datetime | None = None, until: datetime | None = None, sight: Sight = EVERYTHING
) -> Funnel:
    """Of what was received from `since` on, and before `until`."""
    groups = (func.date(StoredEvent.received_at), StoredEvent.decision, StoredEvent.observed)
    counting = select(*groups, func.count()).where(sight.events).group_by(*groups)
    if since:
        counting = counting.where(StoredEvent.received_at >= since)
    if until:
        counting = counting.where(StoredEvent.received_at < until)
    totals, busy = Counts(), defaultdict[date, Counts](Counts)
    for day, decision, observed, number in db.execute(counting):
        stage = decision if decision in STAGES else Decision.PENDING
        for counts in (totals, busy[date.fromisoformat(str(day))]):  # SQLite gives text, PostgreSQL a date
            counts.stages[stage] += number
            counts.observed[stage] += number if observed else 0
    last = max([_day_of(until - timedelta(microseconds=1) if until else clock.now()), *busy])
    first = _day_of(since) if since else min(busy, default=last)
    span = min((last - first).days + 1, MAX_DAYS)
    return Funnel(totals, {day: busy[day] for back in reversed(range(span)) for day in [last - timedelta(back)]})


def _day_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
