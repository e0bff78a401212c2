"""People's decisions on gates. The caller has already established that the person may decide."""

from sqlalchemy.orm import Session

from rules.scope import GateName
from tickets import audit, gates, inbox, lifecycle
from tickets.ledger import Refusal
from tickets.schema import Gate, Ticket
from tickets.states import GateState, Parked


def require_pending(gate: Gate) -> None:
    if gate.state is not GateState.PENDING:
        became = {
            GateState.APPROVED: f"was already approved by {gate.decided_by}",
            GateState.REJECTED: f"was already rejected by {gate.decided_by}",
            GateState.EXPIRED: "has expired",
            GateState.WAIVED: "needs no approval",
        }.get(gate.state, "is out of date")
        raise Refusal(f"The {gate.name.noun} request `{gate.digest}` {became}.")


def approve(db: Session, ticket: Ticket, gate: Gate, *, by: str, via: str) -> None:
    _decide(db, ticket, gate, GateState.APPROVED, by, via)
    gates.release(db, ticket, gate)
    is_plan = gate.name is GateName.PLAN
    then = "The checkout is now writable; carry the plan out." if is_plan else "Signalbox is carrying it out."
    inbox.note(db, ticket, f"{by} approved the {gate.name.noun}. {then}", wakes=is_plan)
    lifecycle.settle(db, ticket)


def reject(db: Session, ticket: Ticket, gate: Gate, *, by: str, via: str) -> None:
    _decide(db, ticket, gate, GateState.REJECTED, by, via)
    inbox.note(db, ticket, f"{by} rejected the {gate.name.noun}. Revise it, ask what is wanted, or say that you stop.")
    lifecycle.settle(db, ticket)


def expire(db: Session, ticket: Ticket, gate: Gate) -> None:
    if gate.state is GateState.PENDING:
        gates.conclude(db, ticket, gate, GateState.EXPIRED)
        audit.record(db, ticket, audit.ROUTER, "gate.expired", gate=gate.name, digest=gate.digest)
        if gate.name is GateName.ACTION:
            inbox.note(db, ticket, "Nobody approved your public reply in time, so it was not posted.", wakes=False)
            return
        inbox.note(db, ticket, f"Nobody decided on the {gate.name} in time. Propose it again if it still applies.")
        lifecycle.park(db, ticket, Parked.EXPIRED, f"Nobody approved or rejected the {gate.name} in time.")


def _decide(db: Session, ticket: Ticket, gate: Gate, state: GateState, by: str, via: str) -> None:
    require_pending(gate)
    gate.decided_by = by
    gates.conclude(db, ticket, gate, state)
    audit.record(db, ticket, by, f"gate.{state}", gate=gate.name, digest=gate.digest, via=via)
