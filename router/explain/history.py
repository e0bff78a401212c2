"""Stored events, each with the situation in which it was routed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Label, Text, cast, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from router.routing import own_writes
from rules.decisions import Decision, Situation
from rules.events import Event
from rules.sources import CONSOLE
from rules.stored_verdict import StoredVerdict
from tickets.db.ledger import Ledger
from tickets.models.tables import NamedGate, Routing, StoredEvent

# Each is a short read of its own, so that a backtest holds no snapshot open.
_BATCH = 500
_COLUMNS = ("id", "source", "received_at", "facts", "decision", "ticket_id")
# Read as text, which pydantic parses in half the time. Most situations and rulings repeat another's.
_situation = lru_cache(maxsize=1024)(TypeAdapter(Situation).validate_json)
_ruling = lru_cache(maxsize=1024)(TypeAdapter(StoredVerdict).validate_json)


@dataclass(frozen=True)
class PastEvent:
    id: int
    received_at: datetime
    event: Event
    situation: Situation
    ruling: StoredVerdict  # of the rules, before triage
    outcome: Decision  # in the end
    ticket_id: int | None
    policy: str  # its key, or ESTIMATED
    gate: NamedGate | None

    @property
    def name(self) -> str:
        return f"E-{self.id}"


class History:
    def __init__(self, ledger: Ledger, since: datetime | None) -> None:
        self._ledger = ledger
        self._since = since
        self.received = 0  # also counts those that no rule has judged
        self.from_console = 0  # these are judged as they are typed, and are not replayed

    def __iter__(self) -> Iterator[PastEvent]:
        after, last = self._ledger.query(self._bounds)
        while after < last:
            rows, passes = self._ledger.query(self._batch, after, min(after + _BATCH, last))
            after += _BATCH
            self.received += len(rows)
            self.from_console += sum(row.source == CONSOLE for row in rows)
            for row in rows:
                if row.id in passes and row.decision is not Decision.PENDING:
                    yield _past_event(row, passes[row.id])

    @cached_property
    def last_known(self) -> dict[str, tuple[str, str]]:
        """By its key, each fact's newest value, and the event for which that was looked up."""
        newest, text = func.max(StoredEvent.id), cast(StoredEvent.facts, Text)  # most events repeat another's facts
        looked_up = select(newest, text).where(StoredEvent.facts.is_not(None)).group_by(text).order_by(newest)

        def read(db: Session) -> dict[str, tuple[str, str]]:
            rows = db.execute(looked_up)
            return {key: (value, f"E-{number}") for number, facts in rows for key, value in json.loads(facts).items()}

        return self._ledger.query(read)

    def own_write(self, event: Event) -> str:
        return self._ledger.query(own_writes.cause_of, event)

    def _bounds(self, db: Session) -> tuple[int, int]:
        ids = select(func.min(StoredEvent.id), func.max(StoredEvent.id))
        first, last = db.execute(ids.where(StoredEvent.received_at >= self._since) if self._since else ids).one()
        return (first or 1) - 1, last or 0

    def _batch(self, db: Session, after: int, last: int) -> tuple[list[Any], dict[int, Any]]:
        events = select(*(getattr(StoredEvent, name) for name in _COLUMNS), _as_text(StoredEvent.content)).where(
            StoredEvent.id.between(after + 1, last)
        )
        if self._since:
            events = events.where(StoredEvent.received_at >= self._since)
        passes = select(
            Routing.event_id, Routing.policy, _as_text(Routing.situation), _as_text(Routing.ruling), Routing.gate
        )
        passes = passes.where(Routing.event_id.between(after + 1, last)).order_by(Routing.event_id, Routing.id)
        return list(db.execute(events.order_by(StoredEvent.id))), {row.event_id: row for row in db.execute(passes)}


def _past_event(row: Any, routing: Any) -> PastEvent:
    event, ruling = Event.model_validate_json(row.content), _ruling(routing.ruling)
    situation = replace(_situation(routing.situation), facts=row.facts)
    return PastEvent(
        row.id, row.received_at, event, situation, ruling, row.decision, row.ticket_id, routing.policy, routing.gate
    )


def _as_text(column: InstrumentedAttribute[Any]) -> Label[str]:
    return cast(column, Text).label(column.key)
