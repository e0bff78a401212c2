"""Stored events, each with the situation in which it was routed."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Label, Row, Text, cast, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from router.routing import own_writes
from rules.decisions import Decision, Situation, ThreadTicket
from rules.events import CONSOLE, Actor, Event
from rules.rulings import Ruling
from tickets.db.ledger import Ledger
from tickets.models.tables import AuditEntry, Mandate, NamedGate, Routing, StoredEvent, Subscription, Ticket

# Each is a short read of its own, so that a backtest holds no snapshot open.
_BATCH = 500
_COLUMNS = ("id", "source", "received_at", "facts", "decision", "reason", "rule", "observed", "ticket_id")
# Read as text, which pydantic parses in half the time. Most situations and rulings repeat another's.
_situation = lru_cache(maxsize=1024)(TypeAdapter(Situation).validate_json)
_ruling = lru_cache(maxsize=1024)(TypeAdapter(Ruling).validate_json)


@dataclass(frozen=True)
class PastEvent:
    id: int
    received_at: datetime
    event: Event
    situation: Situation
    ruling: Ruling  # of the rules, before triage
    outcome: Decision  # in the end
    ticket_id: int | None
    policy: str | None = None  # its key; none if the situation was not kept, and is pieced together
    gate: NamedGate | None = None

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
                if row.content and row.facts is not None and row.decision is not Decision.PENDING:
                    yield self._past_event(row, passes.get(row.id))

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

    def _past_event(self, row: Any, kept: Any) -> PastEvent:
        event = Event.model_validate_json(row.content)
        if kept:
            situation, ruling = replace(_situation(kept.situation), facts=row.facts), _ruling(kept.ruling)
        else:
            situation = self._pieced_together(row, event)
            ruling = Ruling(decision=row.decision, reason=row.reason, rule=row.rule, observed=row.observed)
        policy, gate = (kept.policy, kept.gate) if kept else (None, self._decided_gates.get(f"E-{row.id}"))
        return PastEvent(row.id, row.received_at, event, situation, ruling, row.decision, row.ticket_id, policy, gate)

    def _pieced_together(self, row: Any, event: Event) -> Situation:
        """For an event from before situations were kept. Caps count as not reached, and tickets as unfinished."""
        first = re.fullmatch(r"the same trigger as (E-\d+)", row.reason) if row.decision is Decision.DUPLICATE else None
        tickets = []
        for ticket_id, mandates in sorted(self._mandates.get(event.thread, {}).items(), reverse=True):
            # Arrival stands in for the moment of routing, but the ticket that an event went to was there.
            before = [each for each in mandates if each.event_id != row.id and each.created_at < row.received_at]
            before = before or (mandates[:1] if ticket_id == row.ticket_id and mandates[0].event_id != row.id else [])
            if before and not (before[-1].state.is_halted and before[-1].updated_at < row.received_at):
                tickets.append(_thread_ticket(before, is_done="reopens the ticket" in row.reason))
        return Situation(facts=row.facts, tickets=tuple(tickets), first_seen_as=first[1] if first else None)

    @cached_property
    def _decided_gates(self) -> dict[str, NamedGate]:
        """By the event that approved or rejected each."""
        decisions = select(AuditEntry.ticket_id, AuditEntry.details).where(
            AuditEntry.action.in_(("gate.approved", "gate.rejected"))
        )
        return {
            details["via"]: NamedGate(ticket_id=ticket_id, name=details["gate"])
            for ticket_id, details in self._ledger.query(lambda db: db.execute(decisions).all())
            if "via" in details
        }

    @cached_property
    def _mandates(self) -> dict[str, dict[int, list[Any]]]:
        """By thread and ticket, oldest first."""
        own = (Mandate.ticket_id, Mandate.event_id, Mandate.requester, Mandate.rule, Mandate.scope, Mandate.follows)
        around = (Mandate.created_at, Mandate.repo, Subscription.thread, Subscription.pull, Ticket.state)
        joined = select(*own, *around, Ticket.updated_at).join_from(Mandate, Ticket).join(Subscription)
        found: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for row in self._ledger.query(lambda db: db.execute(joined.order_by(Mandate.id)).all()):
            found[row.thread][row.ticket_id].append(row)
        return found


def _as_text(column: InstrumentedAttribute[Any]) -> Label[str]:
    return cast(column, Text).label(column.key)


def _thread_ticket(mandates: list[Row[*tuple[Any, ...]]], *, is_done: bool) -> ThreadTicket:
    people, newest = [each.requester for each in mandates], mandates[-1]
    return ThreadTicket(
        id=newest.ticket_id,
        rule=newest.rule,
        scope=newest.scope,
        requesters=frozenset(n for each in people for n in (each.identity, Actor.alias_of(each.source, each.login))),
        follows=newest.follows,
        is_done=is_done,
        owns_pull=newest.pull is not None,
        repo=newest.repo,
    )
