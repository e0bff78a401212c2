"""Stopping and resuming. The caller has already established that the person may."""

from sqlalchemy.orm import Session

from adapters import clock
from tickets.approval import gates
from tickets.budgets import usage
from tickets.core import audit, lifecycle, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.intake import holds
from tickets.models.states import UNSENT, JobKind, JobState, TicketState, WriteState
from tickets.models.tables import Gate, Ticket
from tickets.pulls import checks
from tickets.queue import jobs
from tickets.runs import inbox


def stop(db: Session, ticket: Ticket, *, by: str) -> None:
    """The state alone fences off a running turn, whose process kills its commands within a second."""
    unsent = [row for row in outbox.of_ticket(db, ticket.id, *UNSENT) if outbox.is_guarded(row)]
    # A ticket is done as soon as its review, or its approved reply, is queued.
    if ticket.state.is_halted or (ticket.state is TicketState.DONE and not unsent):
        raise Refusal(f"{ticket.name} is already {ticket.state}.")
    holds.end_for_ticket(db, ticket, by=by)
    in_flight = [row.noun for row in unsent if row.state is WriteState.SENDING]
    was_queued = gates.queued(db, ticket.id) is not None
    gates.withdraw(db, ticket, f"{by} stopped the ticket")
    jobs.drop(db, ticket.id, JobKind.CHECKOUT, JobKind.READ_FAILURES)
    jobs.drop(db, ticket.id, JobKind.COMPARE_BASE, JobKind.UPDATE_BRANCH)
    for row in outbox.of_ticket(db, ticket.id, WriteState.PENDING, WriteState.FAILED):
        if not row.write.survives_stop:
            outbox.close(db, row, WriteState.WITHDRAWN, "the ticket was stopped")
    ticket.awaits_answer = False
    lifecycle.move(db, ticket, TicketState.CANCELLED, "stopped", f"stopped by {by}", by=by)
    text = f"**{ticket.name} is stopped.**"
    if in_flight:
        text += f" A {in_flight[0]} was already on its way, and may have gone through."
    if was_queued:
        text += f" #{ticket.pull} is being taken out of the merge queue."
    elif ticket.pull:
        text += f" #{ticket.pull} is left as it is."
    outbox.notify(db, ticket, text, offers_resume=True)


def resume(db: Session, ticket: Ticket, *, by: str) -> None:
    if ticket.state not in (TicketState.PARKED, TicketState.CANCELLED):
        raise Refusal(f"{ticket.name} is {ticket.state}; only a parked or stopped ticket can be resumed.")
    if unknown := outbox.of_ticket(db, ticket.id, WriteState.UNKNOWN):
        raise Refusal(
            f"Nobody knows whether {ticket.name}'s {unknown[0].kind} went through. Once an operator has checked, "
            f"`signalbox resume {ticket.name} --resend` or `--assume-sent` settles it."
        )
    audit.record(db, ticket, by, "ticket.resumed")
    holds.end_for_ticket(db, ticket, by=by)
    if usage.exhausted(ticket, mandates.governing(db, ticket.id).budget):
        mandates.renew_budget(ticket)
        audit.record(db, ticket, by, "budget.renewed")
    if ticket.repairs > checks.MAX_REPAIRS:
        ticket.repairs = 1  # the failure that parked it is still in its inbox
    ticket.attempts, ticket.due_at = 0, clock.now()
    if any(message.amends and message.wakes for message in inbox.unread(db, ticket.id)):
        _lapse_failed_writes(db, ticket)
    for row in outbox.of_ticket(db, ticket.id, WriteState.FAILED):
        # It may have failed for want of a look-up, so it could have arrived after all.
        outbox.send_again(db, row, look_first=row.was_uncertain)
    for job in jobs.of_ticket(db, ticket.id, JobState.FAILED):
        jobs.reopen(db, job)
    if ticket.state is TicketState.CANCELLED:
        if ticket.repo:
            jobs.ask(db, ticket, JobKind.CHECKOUT)
        inbox.note(db, ticket, f"The ticket was stopped, and {by} resumed it. Open requests were withdrawn.")
    lifecycle.move_on(db, ticket)


def _lapse_failed_writes(db: Session, ticket: Ticket) -> None:
    """What was said since a push or a merge failed could be an objection, which must not come too late."""
    why = "a message came after it had failed"
    for row in outbox.of_ticket(db, ticket.id, WriteState.FAILED):
        if row.write.precedes_merge and row.write.yields_to_objection and not row.was_uncertain:
            name = db.get_one(Gate, row.gate_id).name
            gates.supersede(db, ticket, name.and_later, why)
            outbox.close(db, row, WriteState.WITHDRAWN, why)
            inbox.note(db, ticket, f"The {row.noun} was not done, and the {name} has lapsed. Ask again if it applies.")
