"""The ledger's side of one attempt to send: the last checks before it, and whether there will be another."""

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from router import failures
from router.delivery import receipts, shared_channels
from router.delivery.shared_channels import SharedOutside
from router.dependencies import RouterDeps
from router.failures import Deferred, Stale, ThreadsUnread, TryLater, Unknowable
from router.messages.masking import masked
from router.routing import pending_stops
from router.send_attempt import Attempt
from router.writes.base import Entry
from router.writes.handlers import handler_of
from tickets.approval import gates, remarks
from tickets.core import lifecycle
from tickets.delivery import outbox
from tickets.intake import holds
from tickets.models.states import UNSENT, Parked, TicketState, WriteState
from tickets.models.tables import Gate, Outgoing, Ticket
from tickets.models.writes import (
    Receipt,
    Write,
)
from tickets.queue import leases, periodic
from tickets.queue.leases import Lease, LeaseLost
from tickets.queue.retries import RetryDecision

log = structlog.get_logger()

SHORT_WAIT_SECONDS = 0.2


def begin_send(db: Session, lease: Lease[Outgoing], router: RouterDeps) -> Attempt[Write] | None:
    """Commits that the write may be on its way, unless something has overtaken it."""
    entry = _hold(db, lease)
    if leases.is_paused(db):
        raise LeaseLost("paused")
    row, handler, upload = entry.row, handler_of(entry.write), None
    if row.attempts > failures.RETRY.attempts:
        _fail(entry, row.error or failures.ROUTER_DIED)
        return None
    is_uncertain = row.state is WriteState.SENDING
    if not is_uncertain:
        if not _may_start(router, entry):
            return None
        if wording := handler.word(router, entry):
            is_untried = row.text is None  # or else an earlier wording may have arrived, with no record of it
            row.text, upload = wording.text and masked(wording.text, *wording.beside), wording.upload
            if is_untried and wording.shown is not None and wording.shown == row.text:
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
        ticket=entry.locked,
        gate=entry.gate,
        rule=row.rule,
        is_guarded=outbox.is_guarded(row),
        upload=upload,
    )
    return handler.prepare(entry, attempt)


def _may_start(router: RouterDeps, entry: Entry[Write]) -> bool:
    """The checks that every write gets. One that fails them is withdrawn, held or put off."""
    db, row, ticket, gate, handler = entry.db, entry.row, entry.locked, entry.gate, handler_of(entry.write)
    if why := _overtaken(ticket, row, gate) or handler.why_needless(entry):
        handler.withdraw(entry, why)
        return False
    if why := handler.why_barred(router, entry):
        handler.on_barred(entry, why)
        return False
    if ticket and outbox.is_guarded(row) and (why := holds.why_held(db, ticket.id)):
        outbox.close(db, row, WriteState.FAILED, why)  # for a resume to send again
        row.was_uncertain = False
        if ticket.state is not TicketState.PARKED:
            lifecycle.park(db, ticket, Parked.HELD, why)
        return False
    may_be_stopped = ticket and outbox.is_guarded(row) and _stop_may_be_coming(db, ticket, router)
    if may_be_stopped or not outbox.take_turn(db, row, router.policy):
        row.attempts -= 1
        leases.postpone(row, SHORT_WAIT_SECONDS)
        return False
    if ticket and gate and row.write.yields_to_objection and (why := gates.ask_again(db, ticket, gate, router.timing)):
        handler.withdraw(entry, why)
        lifecycle.settle(db, ticket)
        return False
    return True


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
    if gate and row.write.yields_to_objection and remarks.since_passed(db, gate):
        return "a message has come in"
    return _overtaken(ticket, row, gate)


def record_sent(db: Session, lease: Lease[Outgoing], receipt: Receipt) -> None:
    entry = _hold(db, lease)
    ticket, row = entry.locked, entry.row
    receipts.record(entry, receipt)
    log.info("write.sent", kind=row.kind, destination=row.destination, ticket=ticket and ticket.name)


def record_absent(db: Session, lease: Lease[Outgoing]) -> None:
    """Back to pending, so that the next attempt goes through every check again."""
    row = _hold(db, lease).row
    row.state = WriteState.PENDING
    leases.postpone(row, 0)


def record_failure(
    db: Session, lease: Lease[Outgoing], error: Exception, router: RouterDeps, *, was_sending: bool
) -> None:
    """`was_sending` is false for a failed look-up, which says nothing about the write."""
    entry = _hold(db, lease)
    ticket, row = entry.locked, entry.row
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
        if not shared_channels.withhold(db, ticket, row, row.error):
            _fail(entry, row.error)
    elif ticket and isinstance(error, Stale):
        handler_of(row.write).on_stale(entry, row.error)
    elif ticket and isinstance(error, Unknowable):
        outbox.close(db, row, WriteState.UNKNOWN, row.error)
        advice = f"Check, then run `signalbox resume {ticket.name}` with `--resend` or `--assume-sent`."
        lifecycle.park(db, ticket, Parked.OUTCOME_UNKNOWN, f"The {row.noun} got no answer. {row.error}. {advice}")
    elif isinstance(error, Unknowable):
        outbox.close(db, row, WriteState.UNKNOWN, row.error)
    else:
        not_before = row.due_at  # a write that may be on its way must still be waited for
        if failures.RETRY.apply(db, row, error, router.timing) is RetryDecision.GIVE_UP:
            _fail(entry, row.error)
        else:
            row.due_at = max(row.due_at, not_before)


def _hold(db: Session, lease: Lease[Outgoing]) -> Entry[Write]:
    ticket_id = db.get_one(Outgoing, lease.id).ticket_id
    ticket = lifecycle.lock(db, ticket_id) if ticket_id else None
    row = leases.hold(db, lease)
    if row.state not in UNSENT:
        raise LeaseLost(f"write {row.id} is {row.state}")
    return Entry(db, row, ticket)


def _fail(entry: Entry[Write], error: str) -> None:
    entry.row.was_uncertain = entry.row.state is WriteState.SENDING
    handler_of(entry.write).on_failed(entry, error)


def _stop_may_be_coming(db: Session, ticket: Ticket, router: RouterDeps) -> bool:
    # Only a daemon reads feeds, so `ask` must not wait for them.
    return pending_stops.has_unrouted(db, ticket, router) or (
        router.only is None and periodic.may_hold_news(db, ticket.id)
    )


def _overtaken(ticket: Ticket | None, row: Outgoing, gate: Gate | None) -> str | None:
    write = row.write
    if ticket and ticket.state.is_halted and not write.survives_stop:
        return f"the ticket is {ticket.state}"
    if write.is_gated or (gate and not write.survives_stop):
        if ticket is None or gate is None or not gate.state.is_passed:
            return f"its gate is {gate.state if gate else 'missing'}"
        if gates.digest_of(ticket, gate.content, gate.nonce) != gate.digest:
            return "its gate's content no longer matches the digest"
    return None
