"""The ledger's side of one attempt to send: the last checks before it, and whether there will be another."""

from dataclasses import replace

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from router import failures
from router.attempt import ThreadsUnread
from router.delivery import failed, receipts
from router.delivery.shared_channels import SharedOutside
from router.dependencies import RouterDeps
from router.failures import Deferred, Stale, TryLater, Unknowable
from router.messages import masking, posts
from router.messages.markdown import defuse
from router.writes import notifications as bulletins
from router.routing import pending_stops
from router.writes import tool_calls
from tickets.approval import gates, remarks
from tickets.core import lifecycle
from tickets.delivery import outbox, write_permissions
from tickets.intake import holds
from tickets.models.records import CallContent
from tickets.models.repo_writes import RepoWrite
from tickets.models.states import UNSENT, GateState, Parked, TicketState, WriteState
from tickets.models.tables import Change, Gate, Outgoing, Ticket
from tickets.models.writes import (
    CallTool,
    Digest,
    GatedWrite,
    GateOutcome,
    GateRequest,
    Post,
    Push,
    Receipt,
    Reminder,
    Say,
    Share,
    Status,
)
from tickets.queue import leases, periodic
from tickets.queue.leases import Lease, LeaseLost
from tickets.queue.retries import RetryDecision
from tickets.runs import artifacts
from router.writes import repo_write as repo_writes
from worker.building.setup import Attempt

log = structlog.get_logger()

SHORT_WAIT_SECONDS = 0.2


def begin_send(db: Session, lease: Lease[Outgoing], router: RouterDeps) -> Attempt | None:
    """Commits that the write may be on its way, unless something has overtaken it."""
    ticket, row = _hold(db, lease)
    if leases.is_paused(db):
        raise LeaseLost("paused")
    gate = db.get(Gate, row.gate_id) if row.gate_id else None
    if row.attempts > failures.RETRY.attempts:
        failed.fail(db, ticket, row, row.error or failures.ROUTER_DIED)
        return None
    is_uncertain = row.state is WriteState.SENDING
    edited = _message_to_edit(db, row, gate)
    upload = None
    if not is_uncertain:
        if why := _overtaken(ticket, row, gate, edited) or bulletins.why_too_late(db, row.write):
            failed.withdraw(db, ticket, row, why)
            return None
        if ticket and (why := _forbidden(db, ticket, row, gate, router)):
            tool_calls.give_up(db, ticket, row, why)
            return None
        if ticket and (why := write_permissions.why_barred(ticket, row, router.policy)):
            repo_writes.give_up(db, ticket, row, why, can_be_mended=False)
            return None
        if ticket and outbox.is_guarded(row) and (why := holds.why_held(db, ticket.id)):
            outbox.close(db, row, WriteState.FAILED, why)  # for a resume to send again
            row.was_uncertain = False
            if ticket.state is not TicketState.PARKED:
                lifecycle.park(db, ticket, Parked.HELD, why)
            return None
        may_be_stopped = ticket and outbox.is_guarded(row) and _stop_may_be_coming(db, ticket, router)
        if may_be_stopped or not outbox.take_turn(db, row, router.policy):
            row.attempts -= 1
            leases.postpone(row, SHORT_WAIT_SECONDS)
            return None
        is_held = isinstance(row.write, remarks.HELD)
        if ticket and gate and is_held and (why := gates.ask_again(db, ticket, gate, router.timing)):
            failed.withdraw(db, ticket, row, why)
            lifecycle.settle(db, ticket)
            return None
        is_untried = row.text is None  # or else an earlier wording may have arrived, with no record of it
        if isinstance(row.write, GateOutcome):
            row.text = edited.text if edited else None
        elif isinstance(row.write, Digest | Reminder):
            row.text = defuse(bulletins.text_of(db, row.write, router.site))
        elif isinstance(row.write, Post):
            row.text = posts.post_text(db, row.write, ticket, gate, router.policy)
        upload = posts.upload_for(db, gate) if gate and isinstance(row.write, GateRequest) else None
        if row.text:
            row.text = masking.masked(row.text, *posts.beside(row.write, gate, upload))
        if is_untried and edited and isinstance(row.write, Status) and edited.text == row.text:
            outbox.close(db, row, WriteState.WITHDRAWN, "the status message already says so")
            return None
        row.state = WriteState.SENDING
        # Whatever happens to this process, nobody looks for the write before it can have landed.
        row.due_at = clock.after(2 * router.timing.send_seconds)
    attempt = Attempt(
        key=row.key,
        write=row.write,
        deadline=clock.after(router.timing.send_seconds),
        queued_at=row.created_at,
        is_uncertain=is_uncertain,
        text=row.text or "",
        edits=edited.receipt.ref if edited and edited.receipt else None,
        ticket=ticket,
        gate=gate,
        rule=row.rule,
        is_guarded=outbox.is_guarded(row),
        upload=upload,
        artifact=artifacts.load(db, row.write.artifact_id) if isinstance(row.write, Share) else None,
    )
    if isinstance(row.write, Push):
        change = db.get_one(Change, attempt.change.change_id)
        return replace(attempt, bundle=change.bundle, bundled_on=change.base)
    return attempt


def why_not_now(db: Session, lease: Lease[Outgoing], router: RouterDeps) -> str | None:
    """What has changed since `begin_send`, which deals with it at the next attempt."""
    row = db.get_one(Outgoing, lease.id)
    if (row.epoch, row.state) != (lease.epoch, WriteState.SENDING):
        raise LeaseLost(f"write {row.id} was taken over")
    ticket = db.get_one(Ticket, row.ticket_id)
    # In the order that a stop passes through them, since each statement may see a later moment than the last.
    if pending_stops.has_unrouted(db, ticket, router) or holds.why_held(db, ticket.id) or leases.is_paused(db):
        return "it may be about to be stopped"
    db.refresh(ticket)
    gate = db.get(Gate, row.gate_id) if row.gate_id else None
    if gate and isinstance(row.write, remarks.HELD) and remarks.since_passed(db, gate):
        return "a message has come in"
    return _overtaken(ticket, row, gate, None)


def record_sent(db: Session, lease: Lease[Outgoing], receipt: Receipt) -> None:
    ticket, row = _hold(db, lease)
    receipts.record(db, ticket, row, receipt)
    log.info("write.sent", kind=row.kind, destination=row.destination, ticket=ticket and ticket.name)


def record_absent(db: Session, lease: Lease[Outgoing]) -> None:
    """Back to pending, so that the next attempt goes through every check again."""
    _, row = _hold(db, lease)
    row.state = WriteState.PENDING
    leases.postpone(row, 0)


def record_failure(
    db: Session, lease: Lease[Outgoing], error: Exception, router: RouterDeps, *, was_sending: bool
) -> None:
    """`was_sending` is false for a failed look-up, which says nothing about the write."""
    ticket, row = _hold(db, lease)
    if isinstance(error, Deferred):
        row.attempts -= 1
        row.state = WriteState.PENDING if was_sending else row.state
        leases.postpone(row, error.after or 0)
        return
    row.error = redact(str(error) or type(error).__name__)
    waits_because = "cannot read its threads to check for a stop" if isinstance(error, ThreadsUnread) else None
    if ticket and waits_because != row.waits_because:
        row.waits_because = waits_because
        lifecycle.settle(db, ticket)
    log.warning("write.failed", kind=row.kind, destination=row.destination, attempt=row.attempts, error=row.error)
    if was_sending and isinstance(error, TryLater | Stale | failures.Refused):
        row.state, row.due_at = WriteState.PENDING, clock.now()
    if isinstance(error, SharedOutside):
        failed.withhold(db, ticket, row, row.error)
    elif ticket and isinstance(error, Stale) and isinstance(row.write, RepoWrite):
        repo_writes.give_up(db, ticket, row, row.error, can_be_mended=True)
    elif ticket and isinstance(error, Stale):
        failed.lapse(db, ticket, row, row.error)
    elif ticket and isinstance(error, Unknowable):
        outbox.close(db, row, WriteState.UNKNOWN, row.error)
        advice = f"Check, then run `signalbox resume {ticket.name}` with `--resend` or `--assume-sent`."
        lifecycle.park(db, ticket, Parked.OUTCOME_UNKNOWN, f"The {row.noun} got no answer. {row.error}. {advice}")
    elif isinstance(error, Unknowable):
        outbox.close(db, row, WriteState.UNKNOWN, row.error)
    else:
        not_before = row.due_at  # a write that may be on its way must still be waited for
        if failures.RETRY.apply(db, row, error, router.timing) is RetryDecision.GIVE_UP:
            failed.fail(db, ticket, row, row.error)
        else:
            row.due_at = max(row.due_at, not_before)


def _hold(db: Session, lease: Lease[Outgoing]) -> tuple[Ticket | None, Outgoing]:
    ticket_id = db.get_one(Outgoing, lease.id).ticket_id
    ticket = lifecycle.lock(db, ticket_id) if ticket_id else None
    row = leases.hold(db, lease)
    if row.state not in UNSENT:
        raise LeaseLost(f"write {row.id} is {row.state}")
    return ticket, row


def _message_to_edit(db: Session, row: Outgoing, gate: Gate | None) -> Outgoing | None:
    if row.ticket_id and isinstance(row.write, Status):
        return outbox.status_message(db, row.ticket_id)
    return outbox.request_message(db, gate) if gate and isinstance(row.write, GateOutcome) else None


def _stop_may_be_coming(db: Session, ticket: Ticket, router: RouterDeps) -> bool:
    # Only a daemon reads feeds, so `ask` must not wait for them.
    return pending_stops.has_unrouted(db, ticket, router) or (
        router.only is None and periodic.may_hold_news(db, ticket.id)
    )


def _overtaken(ticket: Ticket | None, row: Outgoing, gate: Gate | None, edited: Outgoing | None) -> str | None:
    if isinstance(row.write, GateOutcome) and edited is None:
        return "the request was never posted"
    if ticket and ticket.state.is_halted and isinstance(row.write, GatedWrite | Say | Share | RepoWrite):
        return f"the ticket is {ticket.state}"
    if isinstance(row.write, GatedWrite) or (gate and isinstance(row.write, Say | Share | RepoWrite)):
        if ticket is None or gate is None or not gate.state.is_passed:
            return f"its gate is {gate.state if gate else 'missing'}"
        if gates.digest_of(ticket, gate.content, gate.nonce) != gate.digest:
            return "its gate's content no longer matches the digest"
    if isinstance(row.write, GateRequest) and gate and gate.state is not GateState.PENDING:
        return f"the request is already {gate.state}"
    return None


def _forbidden(db: Session, ticket: Ticket, row: Outgoing, gate: Gate | None, router: RouterDeps) -> str | None:
    if isinstance(row.write, CallTool) and gate and isinstance(gate.content, CallContent):
        return tool_calls.why_barred(db, ticket, gate.content, router)
    return None
