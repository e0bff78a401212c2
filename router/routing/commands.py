"""Obeying a command from someone who has a say over the thread's tickets."""

from sqlalchemy.orm import Session

from router import wording
from router.routing import briefing
from router.routing.acting import Acting
from rules.commands import Command, Verb
from rules.decisions import Verdict
from rules.scope import GateName
from tickets import approvals, audit, controls, events, gates, lifecycle, mandates, opening, outbox
from tickets.ledger import Refusal
from tickets.schema import Gate, Ticket
from tickets.states import TicketState
from tickets.writes import Notice

_STOPPABLE = (TicketState.QUEUED, TicketState.RUNNING, TicketState.WAITING, TicketState.PARKED)
_RESUMABLE = (TicketState.PARKED, TicketState.CANCELLED)


def obey(acting: Acting, verdict: Verdict) -> str:
    """Returns what came of it. Every refusal is raised before anything changes, and is answered in the thread."""
    db, command = acting.db, verdict.command
    assert command
    tickets = [lifecycle.lock(db, ticket_id) for ticket_id in verdict.tickets]
    acting.stored.ticket_id = tickets[0].id if tickets else None
    if not tickets and events.awaiting_triage(db, acting.event.thread):
        return f"{verdict.reason}, kept for the ticket that triage may open"
    try:
        if not tickets:
            raise Refusal("This thread has no ticket.")
        if command.mistyped:
            raise Refusal(_hint(db, tickets, command.verb, acting.router.policy.name))
        return _carry_out(acting, command, tickets)
    except Refusal as refusal:
        if tickets:
            audit.record(db, tickets[0], acting.event.sender.login, "command.refused", verb=command.verb, why=refusal)
        outbox.post_without_ticket(db, verdict.rule, Notice(place=acting.event.place, text=str(refusal)))
        return f"{verdict.reason}, refused: {refusal}"


def _carry_out(acting: Acting, command: Command, tickets: list[Ticket]) -> str:
    db, by = acting.db, acting.event.sender.login
    match command.verb:
        case Verb.APPROVE | Verb.REJECT:
            return _decide_gate(acting, command, tickets)
        case Verb.STOP:
            chosen = [ticket for ticket in tickets if ticket.state in _STOPPABLE] or tickets[:1]
            for ticket in chosen:
                controls.stop(db, ticket, by=by)
            return f"stopped {', '.join(ticket.name for ticket in chosen)}"
        case Verb.RESUME:
            ticket = next((ticket for ticket in tickets if ticket.state in _RESUMABLE), tickets[0])
            controls.resume(db, ticket, by=by)
            _pass_on_remark(acting, command, ticket)
            return f"resumed {ticket.name}"
        case Verb.STATUS:
            text = "\n\n".join(wording.status(db, ticket) for ticket in tickets[:5])
            outbox.post(db, tickets[0], Notice(place=acting.event.place, text=text))
            return f"gave the status of {tickets[0].name}"


def _decide_gate(acting: Acting, command: Command, tickets: list[Ticket]) -> str:
    db, event = acting.db, acting.event
    gate = _named_gate(db, command, tickets)
    ticket = next(ticket for ticket in tickets if ticket.id == gate.ticket_id)
    acting.stored.ticket_id = ticket.id
    approvals.require_pending(gate)
    mandate = mandates.governing(db, ticket.id)
    rule = acting.router.policy.rule(mandate.rule)
    if rule is None or not acting.access.may_approve(rule, gate.name):
        raise Refusal(f"{event.sender.login} is not an approver of {ticket.name}'s {gate.name}.")
    if command.verb is Verb.REJECT:
        approvals.reject(db, ticket, gate, by=event.sender.login, via=acting.stored.name)
    else:
        if (rule.four_eyes or mandate.four_eyes) and event.sender.identity in mandates.requesters(db, ticket.id):
            raise Refusal(f"{event.sender.login} asked for {ticket.name}, so someone else has to approve it.")
        if command.digest is None and not _bare_approval_is_clear(acting, gate):
            line = f"@{acting.router.policy.name} approve {gate.digest}"
            raise Refusal(f"Nothing was approved. If you mean {ticket.name}'s latest {gate.name}, reply `{line}`.")
        approvals.approve(db, ticket, gate, by=event.sender.login, via=acting.stored.name)
    _pass_on_remark(acting, command, ticket)
    return f"{gate.state} {ticket.name}'s {gate.name} ({gate.digest})"


def _named_gate(db: Session, command: Command, tickets: list[Ticket]) -> Gate:
    if command.digest:
        requests = (gate for ticket in tickets for gate in gates.history(db, ticket.id))
        if gate := next((gate for gate in requests if gate.digest == command.digest), None):
            return gate
        raise Refusal(f"No request here has the digest `{command.digest}`. Copy the line from the request.")
    waiting = _waiting(db, tickets)
    if len(waiting) != 1:
        raise Refusal("Several requests are waiting, so add the digest." if waiting else "No request is waiting.")
    return waiting[0]


def _bare_approval_is_clear(acting: Acting, gate: Gate) -> bool:
    """Without a digest, only if there has never been anything else that the person could have meant."""
    return (
        gate.name is not GateName.DEPLOY
        and list(gates.requested_in(acting.db, acting.event.thread)) == [gate]
        and gate.posted_at is not None
        and gate.posted_at <= acting.event.occurred_at
    )


def _pass_on_remark(acting: Acting, command: Command, ticket: Ticket) -> None:
    """What else the message said must reach the worker, or "approved, but rename it" would be lost."""
    acting.acknowledge(ticket)
    if command.remark:
        text = briefing.message(acting.event.model_copy(update={"text": command.remark}))
        opening.deliver(acting.db, ticket, text, wakes=False)


def _hint(db: Session, tickets: list[Ticket], verb: Verb, name: str) -> str:
    waiting = _waiting(db, tickets) if verb in (Verb.APPROVE, Verb.REJECT) else []
    line = f"@{name} {verb} {waiting[0].digest}" if len(waiting) == 1 else f"@{name} {verb}"
    return f"That is not quite a command, so nothing was done. Did you mean `{line}`, alone on a line?"


def _waiting(db: Session, tickets: list[Ticket]) -> list[Gate]:
    return [gate for ticket in tickets if (gate := gates.pending(db, ticket.id))]
