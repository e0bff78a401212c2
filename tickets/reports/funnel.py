"""What became of the events that arrived in a period. Each event is in exactly one stage."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from adapters import clock
from rules.decisions import Decision
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.models.tables import StoredEvent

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

_DAY = timedelta(days=1)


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
    db: Session, since: datetime | None = None, until: datetime | None = None, visibility: Visibility = EVERYTHING
) -> Funnel:
    """Of what was received from `since` on, and before `until`."""
    received = StoredEvent.received_at
    # Naming every value lets the index be read as a range for each, which is far cheaper than sorting by day.
    seen = (StoredEvent.decision.in_(Decision), StoredEvent.observed.in_((False, True)), visibility.events)
    groups = (StoredEvent.decision, StoredEvent.observed)
    within = (received >= bindparam("start")) & (received < bindparam("end"))
    counting = select(*groups, func.count()).where(*seen, within).group_by(*groups)
    start = since or db.scalar(select(func.min(received)).where(*seen)) or clock.now()
    end = until or _midnight(_day_of(clock.now()) + _DAY)
    totals = Counts()

    def add(first: datetime, last: datetime) -> Counts:
        counts = Counts()
        for decision, observed, number in db.execute(counting, {"start": max(first, start), "end": min(last, end)}):
            stage = decision if decision in STAGES else Decision.PENDING
            for each in (counts, totals):
                each.stages[stage] += number
                each.observed[stage] += number if observed else 0
        return counts

    newest = _day_of(end - timedelta.resolution)
    span = min((newest - _day_of(start)).days + 1, MAX_DAYS)
    days = [newest - back * _DAY for back in reversed(range(span))]
    if span == MAX_DAYS:
        add(start, _midnight(days[0]))
    return Funnel(totals, {day: add(_midnight(day), _midnight(day + _DAY)) for day in days})


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _day_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date()
