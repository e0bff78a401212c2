"""Gate requests and their digests. Only `approvals` decides one."""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.events import Place
from rules.scope import GateName
from tickets import audit, errands, mandates, outbox
from tickets.ledger import Refusal
from tickets.records import GateContent
from tickets.schema import Gate, Mandate, Ticket
from tickets.settings import Timing
from tickets.states import ErrandKind, GateState
from tickets.writes import GateRequest, Merge, Push

_STANDING = (GateState.PENDING, GateState.APPROVED, GateState.WAIVED)


def digest_of(ticket: Ticket, content: GateContent, nonce: str) -> str:
    # Without defaults, so that a field added by a later release leaves stored digests valid.
    fields = json.dumps(content.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
    covered = "\0".join((ticket.key, ticket.name, content.gate, fields, nonce))
    return hashlib.sha256(covered.encode()).hexdigest()[:12]


def history(db: Session, ticket_id: int) -> Sequence[Gate]:
    return db.scalars(select(Gate).where(Gate.ticket_id == ticket_id).order_by(Gate.id)).all()


def latest(db: Session, ticket_id: int, name: GateName) -> Gate | None:
    requests = select(Gate).where(Gate.ticket_id == ticket_id, Gate.name == name)
    return db.scalar(requests.order_by(Gate.id.desc()).limit(1))


def pending(db: Session, ticket_id: int) -> Gate | None:
    return db.scalar(select(Gate).where(Gate.ticket_id == ticket_id, Gate.state == GateState.PENDING))


def requested_in(db: Session, thread: str) -> Sequence[Gate]:
    return db.scalars(select(Gate).where(Gate.thread == thread)).all()


def state_of(db: Session, mandate: Mandate, name: GateName) -> GateState:
    if gate := latest(db, mandate.ticket_id, name):
        return gate.state
    return GateState.UNREQUESTED if name in mandate.gates else GateState.WAIVED


def may_edit(db: Session, mandate: Mandate) -> bool:
    return GateName.PLAN in mandate.scope.gates and state_of(db, mandate, GateName.PLAN).is_passed


def require_reachable(db: Session, mandate: Mandate, name: GateName) -> None:
    if name not in mandate.scope.gates:
        raise Refusal(f'This ticket\'s scope is "{mandate.scope}", which does not reach the {name} gate.')
    if name is not GateName.PLAN and not may_edit(db, mandate):
        raise Refusal("The plan is not approved. Call propose_plan, and wait for a person's approval.")


def request(db: Session, ticket: Ticket, content: GateContent, timing: Timing, *, insist: str | None = None) -> Gate:
    """Asks people to approve `content`, or passes it at once if the mandate waives its gate.

    `insist` is a reason to ask even then.
    """
    name = GateName(content.gate)
    mandate = mandates.governing(db, ticket.id)
    require_reachable(db, mandate, name)
    supersede(db, ticket, name.and_later, f"a new {name} was proposed")
    asks = name in mandate.gates or insist is not None
    nonce = secrets.token_hex(16)
    gate = Gate(
        ticket_id=ticket.id,
        name=name,
        state=GateState.PENDING if asks else GateState.WAIVED,
        content=content,
        nonce=nonce,
        digest=digest_of(ticket, content, nonce),
        why_asked=insist,
        thread=ticket.reply_to.thread if asks else None,
    )
    db.add(gate)
    db.flush()
    action = "gate.requested" if asks else "gate.waived"
    audit.record(db, ticket, audit.ROUTER, action, gate=name, digest=gate.digest, why=insist)
    ticket.shows_status = True
    outbox.refresh_status(db, ticket)
    if asks:
        outbox.post(db, ticket, GateRequest(place=Place(thread=ticket.reply_to.thread)), gate)
        errands.ask(db, ticket, ErrandKind.EXPIRE_GATE, gate.id, delay=timing.approval_days * 86_400)
    else:
        release(db, ticket, gate)
    return gate


def release(db: Session, ticket: Ticket, gate: Gate) -> None:
    """Queues the write that a passed gate was holding back."""
    if gate.name is GateName.CHANGE:
        outbox.perform(db, ticket, Push(), gate)
    elif gate.name is GateName.DEPLOY:
        outbox.perform(db, ticket, Merge(), gate)


def supersede(
    db: Session,
    ticket: Ticket,
    names: Iterable[GateName],
    why: str,
    states: Collection[GateState] = _STANDING,
) -> None:
    for name in names:
        gate = latest(db, ticket.id, name)
        if gate and gate.state in states:
            gate.state = GateState.SUPERSEDED
            audit.record(db, ticket, audit.ROUTER, "gate.superseded", gate=name, digest=gate.digest, why=why)
            outbox.refresh_status(db, ticket)


def withdraw(db: Session, ticket: Ticket, why: str) -> None:
    """Ends every request and every permission that has not been used yet."""
    errands.drop(db, ticket.id, *errands.REVIEWS, ErrandKind.EXPIRE_GATE)
    supersede(db, ticket, GateName, why, [GateState.PENDING])
    for row in outbox.outstanding_gated(db, ticket.id):
        gate = db.get_one(Gate, row.gate_id)
        if gate.state.is_passed:
            supersede(db, ticket, [gate.name], why)
