"""Prometheus's figures. All come from the ledger, so every router reports the same, and no label names a place."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from adapters import clock
from rules.decisions import Decision
from rules.sources import SCHEDULE, services
from tickets.budgets import spend
from tickets.core import alarms
from tickets.intake import policies
from tickets.models.states import UNSENT, GateState, TicketState, WriteState
from tickets.models.tables import Gate, Outgoing, PeriodicTask, StoredEvent, Ticket
from tickets.queue import hosts, pause
from tickets.reports import attention

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


@dataclass(frozen=True)
class _Collected:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def exposition(db: Session, *, uses_hosts: bool = False) -> str:
    found = [*_work(db), *_waits(db), *_feeds(db), *_faults(db), *_spend(db), *(_hosts(db) if uses_hosts else ())]
    return generate_latest(_Collected(found)).decode()


def _work(db: Session) -> Iterator[Metric]:
    events, tickets = _counts(db, StoredEvent.decision, Decision), _counts(db, Ticket.state, TicketState)
    yield _counter("events_received", "Events stored.", sum(events.values()))
    yield _gauge("events", "Events, by their present decision.", events, "decision")
    yield _gauge("tickets", "Tickets, by state.", tickets, "state")
    yield _gauge("writes", "Outside writes, by state.", _counts(db, Outgoing.state, WriteState), "state")
    yield _gauge("needs", "What waits for a person.", attention.counts(db), "kind")


def _waits(db: Session) -> Iterator[Metric]:
    def age(since: InstrumentedAttribute[datetime], condition: ColumnElement[bool]) -> float:
        return _age(db.scalar(select(func.min(since)).where(condition)))

    oldest = {
        "routing": age(StoredEvent.received_at, StoredEvent.decision == Decision.PENDING),
        # From when it was sent to triage, since a message can be handed back days after it came.
        "triage": age(StoredEvent.due_at, StoredEvent.decision == Decision.TRIAGE),
        "turn": age(Ticket.updated_at, Ticket.state == TicketState.QUEUED),
        "write": age(Outgoing.created_at, Outgoing.state.in_(UNSENT)),
        "approval": age(Gate.requested_at, Gate.state == GateState.PENDING),
    }
    yield _gauge("oldest_waiting_seconds", "Age of the oldest thing that waits, or 0.", oldest, "queue")


def _feeds(db: Session) -> Iterator[Metric]:
    lag, failing = dict.fromkeys((*services(), SCHEDULE), 0.0), dict.fromkeys((*services(), SCHEDULE), 0)
    for feed in db.execute(
        select(PeriodicTask.root, PeriodicTask.read_until, PeriodicTask.error).where(
            PeriodicTask.root.in_((*services(), SCHEDULE))
        )
    ):
        lag[feed.root] = max(lag[feed.root], _age(feed.read_until))
        failing[feed.root] += feed.error is not None
    yield _gauge("feed_lag_seconds", "Time since the stalest feed of a source was read, or 0.", lag, "source")
    yield _gauge("feeds_failing", "Feeds whose last reading failed.", failing, "source")


def _faults(db: Session) -> Iterator[Metric]:
    # The rest of a key names a ticket, a person or a place.
    kinds = Counter(alarm.key.removeprefix("watchdog:").partition(":")[0] for alarm in alarms.active(db))
    yield _gauge("alarms", "Alarms whose cause lasts, dismissed ones too.", {"policy": 0, **kinds}, "kind")
    yield _gauge("paused", "1 while paused.", pause.current(db) is not None)
    if adopted := policies.newest(db):
        yield _gauge(
            "policy_loaded_timestamp_seconds", "When the policy came into force.", adopted.adopted_at.timestamp()
        )
        yield _gauge("model_unusable", "1 while it only observes, for want of a model.", adopted.lacks_model)


def _hosts(db: Session) -> Iterator[Metric]:
    slots = hosts.slots(db)
    yield _gauge("worker_hosts", "Worker hosts that take work.", len(slots))
    yield _gauge("worker_slots", "Their slots, busy or free.", sum(slots.values()))
    yield _gauge(
        "redis_up", "0 once a router has been without Redis for a lease.", not alarms.active(db, hosts.REDIS_ALARM)
    )


def _spend(db: Session) -> Iterator[Metric]:
    total = spend.ever(db)
    today = spend.since(db, clock.now().replace(hour=0, minute=0, second=0, microsecond=0))
    tokens = {"input": total.input_tokens, "output": total.output_tokens, "cached": total.cached_tokens}
    yield _counter("model_calls", "Model calls.", total.calls)
    yield _counter("model_unpriced_calls", "Calls at an unknown price, which dollars leave out.", total.unpriced_calls)
    yield _counter("model_tokens", "Tokens. Cached ones are also counted as input.", tokens, "kind")
    yield _counter("model_usd", "Dollars, as far as prices are known.", total.known_usd)
    yield _gauge("today_tokens", "Tokens since midnight UTC.", today.tokens)
    yield _gauge("today_usd", "Dollars since midnight UTC, as far as prices are known.", today.known_usd)


def _counts(db: Session, column: InstrumentedAttribute[Any], choices: Iterable[Any]) -> dict[str, int]:
    return dict.fromkeys(choices, 0) | dict(db.execute(select(column, func.count()).group_by(column)).all())


def _age(moment: datetime | None) -> float:
    return max(round((clock.now() - moment).total_seconds(), 3), 0) if moment else 0


def _gauge(name: str, meaning: str, values: float | Mapping[Any, float], label: str = "") -> Metric:
    return _filled(GaugeMetricFamily(f"signalbox_{name}", meaning, labels=[label] if label else []), values)


def _counter(name: str, meaning: str, values: float | Mapping[Any, float], label: str = "") -> Metric:
    return _filled(CounterMetricFamily(f"signalbox_{name}", meaning, labels=[label] if label else []), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: float | Mapping[Any, float]) -> Metric:
    if isinstance(values, Mapping):
        for label, value in values.items():
            family.add_metric([str(label)], value)
    else:
        family.add_metric([], values)
    return family
