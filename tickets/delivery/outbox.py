"""Outside writes, each committed with the change that causes it."""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import ColumnElement, Exists, Select, bindparam, exists, or_, select
from sqlalchemy.orm import Session, aliased

from adapters import clock
from rules.events import Place
from rules.policy import Policy
from rules.sources import CONSOLE, GITHUB, TERMINAL
from tickets.core import mandates
from tickets.db.database import lock_name
from tickets.db.ledger import Work, announce
from tickets.models.columns import Moment
from tickets.models.states import UNSENT, WriteState
from tickets.models.tables import Gate, Outgoing, Ticket
from tickets.models.writes import (
    CallTool,
    Notice,
    Reaction,
    Status,
    ThreadWrite,
    Write,
)
from tickets.queue import leases
from tickets.queue.leases import Lease

_OTHER = aliased(Outgoing)
_Modes = tuple[bool, tuple[str, ...]]  # whether rules are live, and the names of those that differ


def post(db: Session, ticket: Ticket, write: ThreadWrite, gate: Gate | None = None) -> None:
    _add(db, write, _thread_destination(write), mandates.governing(db, ticket.id).rule, ticket, gate)


def post_without_ticket(db: Session, rule: str | None, write: ThreadWrite) -> None:
    _add(db, write, _thread_destination(write), rule)


def notify(db: Session, ticket: Ticket, text: str, *, offers_resume: bool = False) -> None:
    post(db, ticket, Notice(place=home_of(ticket), text=text, offers_resume=offers_resume))


def home_of(ticket: Ticket) -> Place:
    """Where requests and notices go. Replies follow whoever wrote last, but decisions stay with the approvers."""
    if ticket.source == GITHUB and ticket.private_thread and ticket.could_leak:
        return Place(thread=ticket.private_thread)
    is_at_home = ticket.reply_to.audience == ticket.audience
    return Place(thread=ticket.reply_to.thread if is_at_home else ticket.thread)


def perform(db: Session, ticket: Ticket, write: Write, gate: Gate) -> None:
    """Queues a write to the ticket's repository. A gated one goes only while `gate` stays passed."""
    # A repository on the operator's own disk is not outside, so observe mode does not hold its writes.
    where = TERMINAL if is_local(ticket.repo) else "repo"
    _add(db, write, f"{where}:{ticket.name}:git", mandates.governing(db, ticket.id).rule, ticket, gate)


def call_tool(db: Session, ticket: Ticket, gate: Gate) -> None:
    """Outside, even for a local repository, and in a queue of its own so that a slow tool holds up no push."""
    _add(db, CallTool(), f"mcp:{ticket.name}", mandates.governing(db, ticket.id).rule, ticket, gate)


def is_local(repo: str | None) -> bool:
    return repo is not None and repo.startswith("/")


def show_status(db: Session, ticket: Ticket) -> None:
    if not (ticket.shows_status or mandates.governing(db, ticket.id).is_quiet):
        ticket.shows_status = True
        refresh_status(db, ticket)


def refresh_status(db: Session, ticket: Ticket) -> None:
    """One pending row is enough, however much has happened: it is worded when it is sent."""
    if not ticket.shows_status or ticket.source in (TERMINAL, CONSOLE):
        return
    if not any(row.kind == "status" for row in of_ticket(db, ticket.id, WriteState.PENDING, WriteState.FAILED)):
        post(db, ticket, Status(place=Place(thread=ticket.thread)))


def of_ticket(db: Session, ticket_id: int, *states: WriteState) -> Sequence[Outgoing]:
    rows = select(Outgoing).where(Outgoing.ticket_id == ticket_id, Outgoing.state.in_(states or WriteState))
    return db.scalars(rows.order_by(Outgoing.id)).all()


def is_guarded(row: Outgoing) -> bool:
    return row.ticket_id is not None and row.write.acts_for_ticket(has_gate=row.gate_id is not None)


def unsent_gated(db: Session, ticket_id: int) -> list[Outgoing]:
    return [row for row in of_ticket(db, ticket_id, *UNSENT) if row.write.is_gated]


def outstanding_gated(db: Session, ticket_id: int) -> list[Outgoing]:
    """The unsent ones, and those that a resume could still send."""
    rows = of_ticket(db, ticket_id, *UNSENT, WriteState.FAILED, WriteState.UNKNOWN)
    return [row for row in rows if row.write.is_gated]


def status_message(db: Session, ticket_id: int) -> Outgoing | None:
    """The status row that was sent last."""
    sent = select(Outgoing).where(
        Outgoing.ticket_id == ticket_id, Outgoing.kind == "status", Outgoing.state == WriteState.SENT
    )
    return db.scalar(sent.order_by(Outgoing.id.desc()).limit(1))


def request_message(db: Session, gate: Gate) -> Outgoing | None:
    sent = of_ticket(db, gate.ticket_id, WriteState.SENT)
    return next((row for row in sent if row.gate_id == gate.id and row.kind == "gate_request"), None)


def claim(db: Session, policy: Policy, limit: int, seconds: float, only: int | None) -> list[Lease[Outgoing]]:
    """The first unsent row of each destination. Rows of an observing rule stay put, and block nothing."""
    return leases.claim(db, Outgoing, _firsts(_modes(policy), only), limit, seconds)


def take_turn(db: Session, row: Outgoing, policy: Policy) -> bool:
    """Whether a claimed row may start. Rows can commit out of order, so two of one destination can be claimed."""
    lock_name(db, f"send:{row.destination}")
    return db.scalar(_if_blocked(_modes(policy)), {"id": row.id, "now": clock.now()}) is None


@lru_cache
def _firsts(modes: _Modes, only: int | None) -> Select[Outgoing]:
    first = select(Outgoing).where(
        Outgoing.state.in_(UNSENT),
        _is_live(Outgoing, modes),
        ~_is_behind(modes),
        leases.in_reach(Outgoing.ticket_id, only),
    )
    return first.order_by(Outgoing.id)


@lru_cache
def _if_blocked(modes: _Modes) -> Select[int]:
    is_busy = exists().where(
        _OTHER.destination == Outgoing.destination,
        _OTHER.state == WriteState.SENDING,
        _OTHER.id > Outgoing.id,
        _OTHER.lease_until > bindparam("now", type_=Moment),
    )
    return select(Outgoing.id).where(Outgoing.id == bindparam("id"), _is_behind(modes) | is_busy)


def _is_behind(modes: _Modes) -> Exists:
    return exists().where(
        _OTHER.destination == Outgoing.destination,
        _OTHER.state.in_(UNSENT),
        _OTHER.id < Outgoing.id,
        _is_live(_OTHER, modes),
    )


def close(db: Session, row: Outgoing, state: WriteState, error: str | None = None) -> None:
    row.state, row.error, row.lease_until = state, error, None
    announce(db, Work.SENDS)


def send_again(db: Session, row: Outgoing, *, look_first: bool) -> None:
    row.state = WriteState.SENDING if look_first else WriteState.PENDING
    row.attempts = 0
    leases.postpone(row, 0)
    announce(db, Work.SENDS)


def may_go(row: type[Outgoing], policy: Policy) -> ColumnElement[bool]:
    return _is_live(row, _modes(policy))


def _modes(policy: Policy) -> _Modes:
    by_default = policy.is_live(None)
    return by_default, tuple(rule.name for rule in policy.all_rules if policy.is_live(rule.name) != by_default)


def _is_live(row: type[Outgoing], modes: _Modes) -> ColumnElement[bool]:
    by_default, exceptions = modes
    live = or_(row.rule.is_(None), row.rule.not_in(exceptions)) if by_default else row.rule.in_(exceptions)
    return or_(live, *(row.destination.startswith(f"{inside}:") for inside in (TERMINAL, CONSOLE)))


def _thread_destination(write: ThreadWrite) -> str:
    # A reaction is only a courtesy, so it must not hold up a reply.
    return write.place.thread + (":reactions" if isinstance(write, Reaction) else "")


def _add(
    db: Session,
    write: Write,
    destination: str,
    rule: str | None,
    ticket: Ticket | None = None,
    gate: Gate | None = None,
) -> None:
    db.add(
        Outgoing(
            ticket_id=ticket.id if ticket else None,
            gate_id=gate.id if gate else None,
            rule=rule,
            destination=destination,
            kind=write.kind,
            write=write,
        )
    )
    announce(db, Work.SENDS)
