"""People's decisions on gates. The caller has already established that the person may decide."""

from sqlalchemy.orm import Session

from rules.scope import GateName
from tickets.approval import gates, remarks
from tickets.core import audit, lifecycle
from tickets.db.ledger import Refusal
from tickets.models.records import CallContent, PlanContent, SetupContent
from tickets.models.states import GateState, Parked
from tickets.models.tables import Gate, Ticket
from tickets.runs import inbox

_WORKERS_PART: dict[type, str] = {
    PlanContent: "The checkout is now writable; carry the plan out.",
    SetupContent: "It runs before your next command, or when you propose the change.",
}


def require_pending(gate: Gate) -> None:
    if gate.state is not GateState.PENDING:
        became = {
            GateState.APPROVED: f"was already approved by {gate.decided_by}",
            GateState.REJECTED: f"was already rejected by {gate.decided_by}",
            GateState.EXPIRED: "has expired",
            GateState.WAIVED: "needs no approval",
        }.get(gate.state, "is out of date")
        raise Refusal(f"The {gate.content.noun} request `{gate.digest}` {became}.")


def approve(db: Session, ticket: Ticket, gate: Gate, *, by: str, via: str, name: str | None = None) -> None:
    """`name` is what the worker knows them by, if that is not their login."""
    _decide(db, ticket, gate, GateState.APPROVED, by, via)
    remarks.acknowledge(db, gate)
    gates.release(db, ticket, gate)
    then = _WORKERS_PART.get(type(gate.content))
    news = f"{name or by} approved the {gate.content.noun}. {then or 'Signalbox is carrying it out.'}"
    inbox.note(db, ticket, news, wakes=then is not None)
    lifecycle.settle(db, ticket)


def reject(db: Session, ticket: Ticket, gate: Gate, *, by: str, via: str, name: str | None = None) -> None:
    _decide(db, ticket, gate, GateState.REJECTED, by, via)
    news = f"{name or by} rejected the {gate.content.noun}. Revise it, ask what is wanted, or say that you stop."
    inbox.note(db, ticket, news)
    lifecycle.settle(db, ticket)


def expire(db: Session, ticket: Ticket, gate: Gate) -> None:
    if gate.state is GateState.PENDING:
        gates.conclude(db, ticket, gate, GateState.EXPIRED)
        audit.record(db, ticket, audit.ROUTER, "gate.expired", gate=gate.name, digest=gate.digest)
        if gate.name is GateName.ACTION:
            # After a reply or a file the worker has nothing left to do, but it waits for a call or a set-up.
            is_awaited = isinstance(gate.content, CallContent | SetupContent)
            news = f"Nobody approved your {gate.content.noun} in time, so it was dropped."
            inbox.note(db, ticket, news, wakes=is_awaited)
            if is_awaited:
                detail = f"Nobody approved or rejected the {gate.content.noun} in time."
                lifecycle.park(db, ticket, Parked.EXPIRED, detail)
            return
        inbox.note(db, ticket, f"Nobody decided on the {gate.name} in time. Propose it again if it still applies.")
        lifecycle.park(db, ticket, Parked.EXPIRED, f"Nobody approved or rejected the {gate.name} in time.")


def _decide(db: Session, ticket: Ticket, gate: Gate, state: GateState, by: str, via: str) -> None:
    require_pending(gate)
    gate.decided_by = by
    gates.conclude(db, ticket, gate, state)
    audit.record(db, ticket, by, f"gate.{state}", gate=gate.name, digest=gate.digest, via=via)
