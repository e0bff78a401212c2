"""Keeping what routing knew and concluded, for `why` and `backtest`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from rules.decisions import Situation, Verdict
from rules.events import Event
from rules.policy import Policy
from rules.stored_verdict import StoredVerdict
from tickets.intake import policies
from tickets.models.tables import Gate, NamedGate, Routing, StoredEvent, TriageAnswer

# In place of a policy's key, in a row that revision 0018 worked out from other tables. It serves only `backtest`.
ESTIMATED = ""
_ADD = insert(Routing).execution_options(dml_strategy="raw")


class Judgement(NamedTuple):
    stored: StoredEvent
    event: Event
    situation: Situation
    verdict: Verdict


def record(db: Session, policy: Policy, judgements: Sequence[Judgement]) -> None:
    key = policies.key_of(policy)
    rows = [
        {
            "event_id": each.stored.id,
            "policy": key,
            "situation": _worth_keeping(each.situation, each.event),
            "ruling": StoredVerdict.of(replace(each.verdict, reason=redact(each.verdict.reason))),
        }
        for each in judgements
    ]
    if rows:
        db.execute(_ADD, rows)


def _worth_keeping(situation: Situation, event: Event) -> Situation:
    # Only a rule that went live after the event can make a difference to it.
    late = {rule: since for rule, since in situation.live_since.items() if since > event.occurred_at}
    return replace(situation, facts={}, live_since=late)


def note_gate(db: Session, stored: StoredEvent, gate: Gate) -> None:
    for routing in of_event(db, stored.id)[-1:]:
        routing.gate = NamedGate(ticket_id=gate.ticket_id, name=gate.name)


def note_triage(db: Session, stored: StoredEvent, answer: TriageAnswer) -> None:
    for routing in of_event(db, stored.id)[-1:]:
        routing.triage = (*routing.triage, answer)


def of_event(db: Session, event_id: int) -> Sequence[Routing]:
    """Oldest first."""
    recorded = select(Routing).where(Routing.event_id == event_id, Routing.policy != ESTIMATED)
    return db.scalars(recorded.order_by(Routing.id)).all()
