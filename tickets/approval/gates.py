"""Gate requests and their digests. Only `approvals` decides one."""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.events import Place
from rules.policy import Action, Policy
from rules.renames import moved_place
from rules.scope import STAGES, GateName
from rules.sources import SLACK
from tickets.approval import remarks, requesters
from tickets.core import audit, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.records import ActionContent, CallContent, DeployContent, FileContent, GateContent, ReplyContent
from tickets.models.settings import Timing
from tickets.models.states import GateState, JobKind, JobState
from tickets.models.tables import Gate, Mandate, Ticket
from tickets.models.writes import Dequeue, Enqueue, GateOutcome, GateRequest, MarkReady, Merge, Push, Say, Share
from tickets.queue import jobs
from tickets.runs import inbox

_IN_EFFECT = (GateState.PENDING, GateState.APPROVED, GateState.WAIVED)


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


def waiting(db: Session, ticket_id: int) -> Sequence[Gate]:
    # Asked for both at once, SQLite goes by the state, through every ticket's pending gates.
    own = select(Gate.id).where(Gate.ticket_id == ticket_id).correlate(None)
    undecided = select(Gate).where(Gate.id.in_(own), Gate.state == GateState.PENDING)
    return db.scalars(undecided.order_by(Gate.id)).all()


def pending(db: Session, ticket_id: int) -> Gate | None:
    """The plan, change or deploy that waits. There is never more than one."""
    return next((gate for gate in waiting(db, ticket_id) if gate.name in STAGES), None)


def queued(db: Session, ticket_id: int) -> Gate | None:
    """The deploy whose pull request is in the merge queue."""
    watches = jobs.of_ticket(db, ticket_id, JobState.OPEN, JobState.FAILED)
    return next((db.get_one(Gate, each.subject_id) for each in watches if each.kind is JobKind.WATCH_QUEUE), None)


def with_digest(db: Session, digest: str) -> Gate | None:
    return db.scalar(select(Gate).where(Gate.digest == digest).limit(1))


def requested_in(db: Session, thread: str) -> Sequence[Gate]:
    return db.scalars(select(Gate).where(Gate.thread == thread)).all()


def state_of(db: Session, mandate: Mandate, name: GateName) -> GateState:
    if gate := latest(db, mandate.ticket_id, name):
        return gate.state
    return unasked_state(mandate, name)


def unasked_state(mandate: Mandate, name: GateName) -> GateState:
    return GateState.UNREQUESTED if name in mandate.gates else GateState.WAIVED


def may_edit(db: Session, mandate: Mandate) -> bool:
    return lets_edit(mandate, state_of(db, mandate, GateName.PLAN))


def lets_edit(mandate: Mandate, plan: GateState | None) -> bool:
    return GateName.PLAN in mandate.scope.gates and (plan or unasked_state(mandate, GateName.PLAN)).is_passed


def require_reachable(db: Session, mandate: Mandate, name: GateName) -> None:
    if name not in mandate.scope.gates:
        raise Refusal(f'This ticket\'s scope is "{mandate.scope}", which does not reach the {name} gate.')
    if name is not GateName.PLAN and not may_edit(db, mandate):
        raise Refusal("The plan is not approved. Call propose_plan, and wait for a person's approval.")


def lapsed_waiver(db: Session, ticket: Ticket, name: GateName, policy: Policy) -> str | None:
    """A mandate keeps its scope, but skips a gate only while its rule still would."""
    mandate = mandates.governing(db, ticket.id)
    rule = policy.rule(mandate.rule)
    is_waived = rule and rule.action is not Action.DROP and name in rule.scope.gates and name not in rule.required_gates
    return None if is_waived or name in mandate.gates else "the rule has been tightened since the ticket was opened"


def request(db: Session, ticket: Ticket, content: GateContent, timing: Timing, *, insist: str | None = None) -> Gate:
    """Asks people to approve `content`, or passes it at once if the mandate waives its gate.

    `insist` is a reason to ask even then.
    """
    name = GateName(content.gate)
    mandate = mandates.governing(db, ticket.id)
    require_reachable(db, mandate, name)
    supersede(db, ticket, name.and_later, f"a new {name} was proposed")
    requesters.note_proposal(db, ticket, name)
    gate = _add(db, ticket, content, timing, asks=name in mandate.gates or insist is not None, why=insist)
    ticket.shows_status = True
    outbox.refresh_status(db, ticket)
    _put_forward(db, ticket, gate)
    return gate


def request_action(db: Session, ticket: Ticket, content: ActionContent, timing: Timing) -> None:
    if isinstance(content, CallContent):
        requesters.note_proposal(db, ticket, GateName.ACTION)
    _put_forward(db, ticket, _add(db, ticket, content, timing, asks=True))


def ask_again(db: Session, ticket: Ticket, gate: Gate, timing: Timing) -> str | None:
    """For a passed gate whose write is about to go. Returns why not, if someone has written since it was passed."""
    is_waived = gate.state is GateState.WAIVED
    unseen = remarks.since_passed(db, gate)
    if not (unseen and gate.state.is_passed):
        return None
    why = f"a message came in before the {gate.content.noun} was carried out"
    supersede_one(db, ticket, gate, why)
    if not is_waived:
        outbox.notify(db, ticket, f"**{gate.decided_by}'s approval has lapsed,** because {why}. It is asked for again.")
    inbox.note(db, ticket, f"Nothing was done, because {why}. People are asked to approve it again.", wakes=False)
    again = _add(db, ticket, gate.content, timing, asks=True, why=why if is_waived else gate.why_asked)
    remarks.attach(again, unseen)
    _put_forward(db, ticket, again)
    return why


def _add(
    db: Session, ticket: Ticket, content: GateContent, timing: Timing, *, asks: bool, why: str | None = None
) -> Gate:
    nonce = secrets.token_hex(16)
    gate = Gate(
        ticket_id=ticket.id,
        name=GateName(content.gate),
        state=GateState.PENDING if asks else GateState.WAIVED,
        content=content,
        nonce=nonce,
        digest=digest_of(ticket, content, nonce),
        why_asked=why,
        thread=outbox.home_of(ticket).thread if asks else None,
    )
    db.add(gate)
    db.flush()
    action = "gate.requested" if asks else "gate.waived"
    audit.record(db, ticket, audit.ROUTER, action, gate=gate.name, digest=gate.digest, why=why)
    if asks:
        jobs.ask(db, ticket, JobKind.EXPIRE_GATE, gate.id, delay=timing.approval_days * 86_400)
    return gate


def _put_forward(db: Session, ticket: Ticket, gate: Gate) -> None:
    if gate.thread:
        remarks.attach(gate, remarks.awaiting(db, ticket, gate.name))
        shown = tuple(each.id for each in remarks.on(db, gate))
        outbox.post(db, ticket, GateRequest(place=Place(thread=gate.thread), remarks=shown), gate)
    else:
        release(db, ticket, gate)


def conclude(db: Session, ticket: Ticket, gate: Gate, state: GateState) -> None:
    """Every change of a gate's state. A request that stops waiting loses its timer and its buttons."""
    was_waiting, gate.state = gate.state is GateState.PENDING, state
    if was_waiting:
        jobs.drop(db, ticket.id, JobKind.EXPIRE_GATE, about=gate.id)
        if (place := Place(thread=gate.thread or "")).source == SLACK:
            outbox.post(db, ticket, GateOutcome(place=place), gate)


def release(db: Session, ticket: Ticket, gate: Gate) -> None:
    """Queues the write that a passed gate was holding back."""
    if gate.name is GateName.CHANGE:
        outbox.perform(db, ticket, Push(), gate)
    elif isinstance(gate.content, DeployContent):
        landing = Enqueue() if gate.content.uses_queue else Merge()
        outbox.perform(db, ticket, MarkReady() if gate.content.marks_ready else landing, gate)
    elif isinstance(gate.content, ReplyContent):
        write = gate.content.write or Say(place=gate.content.place, text=gate.content.text)
        outbox.post(db, ticket, write.model_copy(update={"place": _as_named_now(ticket, write.place)}), gate)
    elif isinstance(gate.content, FileContent):
        place = _as_named_now(ticket, gate.content.place)
        outbox.post(db, ticket, Share(place=place, artifact_id=gate.content.artifact_id), gate)
    elif isinstance(gate.content, CallContent):
        outbox.call_tool(db, ticket, gate)


def _as_named_now(ticket: Ticket, place: Place) -> Place:
    """The repository may have been renamed since the request."""
    return moved_place(place, ticket.repo) if ticket.repo else place


def supersede(
    db: Session,
    ticket: Ticket,
    names: Iterable[GateName],
    why: str,
    states: Collection[GateState] = _IN_EFFECT,
) -> None:
    for name in names:
        gate = latest(db, ticket.id, name)
        if gate and gate.state in states:
            supersede_one(db, ticket, gate, why)


def supersede_one(db: Session, ticket: Ticket, gate: Gate, why: str) -> None:
    conclude(db, ticket, gate, GateState.SUPERSEDED)
    audit.record(db, ticket, audit.ROUTER, "gate.superseded", gate=gate.name, digest=gate.digest, why=why)
    if gate is queued(db, ticket.id):
        jobs.drop(db, ticket.id, JobKind.WATCH_QUEUE)
        outbox.perform(db, ticket, Dequeue(), gate)
    outbox.refresh_status(db, ticket)


def withdraw(db: Session, ticket: Ticket, why: str) -> None:
    """Ends every request and every permission that has not been used yet."""
    jobs.drop(db, ticket.id, *jobs.PREPARING)
    for gate in waiting(db, ticket.id):
        supersede_one(db, ticket, gate, why)
    if in_queue := queued(db, ticket.id):
        supersede_one(db, ticket, in_queue, why)
    for row in outbox.outstanding_gated(db, ticket.id):
        gate = db.get_one(Gate, row.gate_id)
        if gate.state.is_passed:
            supersede_one(db, ticket, gate, why)
