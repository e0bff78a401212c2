"""Keeping what routing knew and concluded, for `why` and `backtest`."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from rules.decisions import Situation, Verdict
from rules.policy import Policy
from rules.rulings import Ruling
from tickets import policies
from tickets.routing_tables import NamedGate, Routing, TriageAnswer
from tickets.schema import Gate, StoredEvent


def record(db: Session, stored: StoredEvent, policy: Policy, situation: Situation, verdict: Verdict) -> None:
    assert stored.content
    # Only a rule that went live after the event can make a difference to it.
    late = {rule: since for rule, since in situation.live_since.items() if since > stored.content.occurred_at}
    kept = replace(situation, facts={}, live_since=late)
    ruling = Ruling.of(replace(verdict, reason=redact(verdict.reason)))
    db.add(Routing(event_id=stored.id, policy=policies.key_of(policy), situation=kept, ruling=ruling))


def note_gate(db: Session, stored: StoredEvent, gate: Gate) -> None:
    for routing in of_event(db, stored.id)[-1:]:
        routing.gate = NamedGate(ticket_id=gate.ticket_id, name=gate.name)


def note_triage(db: Session, stored: StoredEvent, answer: TriageAnswer) -> None:
    for routing in of_event(db, stored.id)[-1:]:
        routing.triage = (*routing.triage, answer)


def of_event(db: Session, event_id: int) -> Sequence[Routing]:
    """Oldest first. Empty for an event that is not routed yet, or was routed before these were kept."""
    return db.scalars(select(Routing).where(Routing.event_id == event_id).order_by(Routing.id)).all()
