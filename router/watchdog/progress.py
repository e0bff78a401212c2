"""Tickets that make no progress: a hung turn, a queue that nobody draws from, a wait for nothing."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.llm.messages import Reply, ToolResult
from adapters.text import counted, duration
from router.watchdog import PREFIX, Anomaly
from router.watchdog.settings import Expectations, WatchdogSettings
from rules.decisions import Decision
from rules.policy import Policy
from rules.sources import TERMINAL
from tickets.core import alarms, audit, lifecycle, mandates
from tickets.models.states import (
    UNSENT,
    GateState,
    JobKind,
    JobState,
    Parked,
    Queued,
    TicketState,
    Waiting,
)
from tickets.models.tables import AuditEntry, Gate, InboxMessage, Job, Outgoing, Run, Step, StoredEvent, Ticket
from tickets.queue import hosts, leases, scheduler
from tickets.runs import inbox, turns

_BEYOND_MODEL_SECONDS = 20 * 60
# The hung turn's process notices within a second, and its commands should be dead before the next turn starts.
_RESTART_SECONDS = 2
_REPAIRED = "ticket.repaired"
_ACTOR = "watchdog"
_CHECKS_STARTED = "checks.started"
# One call of a tool can hold several set-ups and runs of the checks, with no step between them.
_IS_PROGRESS = (AuditEntry.action == _CHECKS_STARTED) | AuditEntry.action.startswith("setup.")
# `ask` works on its ticket by itself, with a person watching.
_IS_OURS = Ticket.source != TERMINAL
_HAS_UNREAD = exists().where(InboxMessage.ticket_id == Ticket.id, InboxMessage.wakes, ~InboxMessage.is_read)


def hung_turns(db: Session, settings: WatchdogSettings, expected: Expectations) -> Iterator[Anomaly]:
    """A renewed lease shows only that the process lives.

    Progress is a step, a sub-agent's included, the end of a set-up, or the start of a run of the checks.
    """
    stalled = (
        60 * settings.stalled_minutes if settings.stalled_minutes else expected.model_seconds + _BEYOND_MODEL_SECONDS
    )
    is_ours = _IS_OURS & _is_held()
    calls = _tool_calls(db, is_ours)
    for ticket_id, progress in _progress(db, is_ours).items():
        grace = stalled + (expected.tool_seconds if ticket_id in calls else 0)
        if calls.get(ticket_id):
            grace = max(grace, stalled + expected.checks_seconds)
        repair = partial(_restart, ticket_id=ticket_id, progress=progress, seconds=grace)
        yield Anomaly(f"{PREFIX}hung:{ticket_id}", grace, progress=progress, repair=repair)


def idle_queue(db: Session, settings: WatchdogSettings, expected: Expectations, policy: Policy) -> Iterator[Anomaly]:
    by_host = hosts.slots(db)
    slots = expected.slots or sum(by_host.values())
    waiting = scheduler.read(db, slots)
    if waiting.by_repo.total() >= slots or alarms.active(db, alarms.DISK):  # which is then the reason
        return
    full = {host for host, most in by_host.items() if waiting.by_host[host] >= most}
    ready = waiting.in_order(scheduler.share_of(slots, expected.repo_slots))
    ids = sorted(each.id for each in ready if not (each.mid_turn and each.host in full))
    if first := next((each for each in ids if policy.is_live(mandates.governing(db, each).rule)), None):
        grace, command = 60 * settings.queued_minutes, "serve" if expected.slots else "work"
        due = select(func.count()).where(_IS_OURS, scheduler.IS_READY, Ticket.due_at <= clock.now(), ~_is_held())
        text = (
            f"T-{first} has been queued for {duration(grace)} although a worker slot is free "
            f"({counted(db.scalar(due) or 0, 'ticket')} in all). "
            f"Look for errors in the log, and restart `signalbox {command}`."
        )
        yield Anomaly(f"{PREFIX}queue", grace, "Queued tickets are not being started", text, progress=str(first))


def missing_hosts(db: Session, settings: WatchdogSettings, expected: Expectations) -> Iterator[Anomaly]:
    if expected.slots or alarms.active(db, hosts.REDIS_ALARM):  # which every host would repeat
        return
    alive, grace = hosts.alive(db), 60 * settings.host_minutes
    if not alive:
        text = "No ticket can start. Run `signalbox work` on some machine, with this database_url and redis_url."
        yield Anomaly(f"{PREFIX}hosts", grace, "No worker host is running", text)
    for host in alive:
        if host.trouble:
            text = f"{host.trouble[:1].upper()}{host.trouble[1:]}."
            yield Anomaly(f"{PREFIX}hosts:{host.name}", grace, f"Worker host {host.name} takes no work", text)


def empty_waits(db: Session, settings: WatchdogSettings) -> Iterator[Anomaly]:
    for ticket_id in db.scalars(select(Ticket.id).where(_waits_for_nothing())).all():
        repair = partial(_wake, ticket_id=ticket_id)
        yield Anomaly(f"{PREFIX}wait:{ticket_id}", settings.every_seconds, repair=repair)


def _is_held() -> ColumnElement[bool]:
    return (Ticket.state == TicketState.RUNNING) & Ticket.lease_until.is_not(None) & (Ticket.lease_until > clock.now())


def _waits_for_nothing() -> ColumnElement[bool]:
    # Not EXISTS, for which SQLite would go through every pending gate once for each ticket.
    has_gate = Ticket.id.in_(select(Gate.ticket_id).where(Gate.state == GateState.PENDING))
    has_write = exists().where(Outgoing.ticket_id == Ticket.id, Outgoing.state.in_(UNSENT))
    has_triage = exists().where(
        StoredEvent.ticket_id == Ticket.id, StoredEvent.decision.in_((Decision.TRIAGE, Decision.PENDING))
    )
    has_job = exists().where(Job.ticket_id == Ticket.id, Job.state == JobState.OPEN, Job.kind != JobKind.EXPIRE_GATE)
    is_gone = or_(
        _HAS_UNREAD,
        (Ticket.reason == Waiting.GATE) & ~has_gate,
        Ticket.reason.in_((Waiting.CHECKS, Waiting.DELIVERY)) & ~has_job & ~has_write,
        (Ticket.reason == Waiting.TRIAGE) & ~has_triage,
        (Ticket.reason == Waiting.ANSWER) & ~Ticket.awaits_answer,
        (Ticket.reason == Waiting.REVIEW) & Ticket.pull.is_(None),
    )
    return _IS_OURS & (Ticket.state == TicketState.WAITING) & is_gone


def _progress(db: Session, which: ColumnElement[bool]) -> dict[int, str]:
    """By ticket, a value that changes with all progress."""
    steps = select(func.count()).select_from(Step).join(Run).where(Run.ticket_id == Ticket.id).scalar_subquery()
    entries = select(func.count()).where(AuditEntry.ticket_id == Ticket.id, _IS_PROGRESS).scalar_subquery()
    rows = db.execute(select(Ticket.id, Ticket.epoch, steps, Ticket.spent_tokens, entries).where(which))
    return {ticket_id: ".".join(map(str, parts)) for ticket_id, *parts in rows}


def _tool_calls(db: Session, which: ColumnElement[bool]) -> dict[int, bool]:
    """The tickets that may be in a tool, and for each whether that call has started the checks."""
    last = select(Step.message).where(Step.run_id == Run.id).order_by(Step.seq.desc()).limit(1).scalar_subquery()
    last_at = select(func.max(Step.created_at)).where(Step.run_id == Run.id).correlate(Run).scalar_subquery()
    is_checking = exists().where(
        AuditEntry.ticket_id == Run.ticket_id, AuditEntry.action == _CHECKS_STARTED, AuditEntry.at >= last_at
    )
    rows = db.execute(select(Run.ticket_id, last, is_checking).join(Ticket).where(which, Run.end.is_(None)))
    calls: dict[int, bool] = {}
    for ticket_id, step, has_started in rows:
        # After one result, another call of the same reply may be running. Before any step, a workspace is made.
        if step is None or isinstance(step, Reply | ToolResult):
            calls[ticket_id] = calls.get(ticket_id, False) or has_started
    return calls


def _restart(db: Session, *, ticket_id: int, progress: str, seconds: float) -> None:
    ticket = lifecycle.lock(db, ticket_id)
    if ticket.state is not TicketState.RUNNING or _progress(db, Ticket.id == ticket_id) != {ticket_id: progress}:
        return
    problem = f"Its turn made no progress for {duration(seconds)}"
    if _may_repair(db, ticket, problem, "restarted"):
        leases.postpone(ticket, _RESTART_SECONDS)
        lifecycle.move(db, ticket, TicketState.QUEUED, Queued.RETRYING, "starting again, because its turn hung")


def _wake(db: Session, *, ticket_id: int) -> None:
    ticket = lifecycle.lock(db, ticket_id)
    if not db.scalar(select(Ticket.id).where(Ticket.id == ticket_id, _waits_for_nothing())):
        return
    was = ticket.detail or ticket.reason
    if _may_repair(db, ticket, f"It was waiting for something that was no longer coming ({was})", "woken"):
        # Left to settle by itself, it could pass for done.
        inbox.note(db, ticket, f"You were left waiting ({was}), but nothing is on its way. See where things stand.")
        lifecycle.settle(db, ticket)


def _may_repair(db: Session, ticket: Ticket, problem: str, how: str) -> bool:
    """One repair for each time that a person has set the ticket going. After that it is parked for them."""
    turning_points = select(AuditEntry.action).where(
        AuditEntry.ticket_id == ticket.id, AuditEntry.action.in_((_REPAIRED, "ticket.resumed", "mandate.added"))
    )
    if db.scalar(turning_points.order_by(AuditEntry.id.desc()).limit(1)) == _REPAIRED:
        turns.park(db, ticket, Parked.STUCK, f"{problem}, and the watchdog had already repaired it once.")
        return False
    audit.record(db, ticket, _ACTOR, _REPAIRED, problem=problem)
    alarms.note_repair(db, ticket, f"{ticket.name} stalled, and was {how}", f"{problem}.")
    return True
