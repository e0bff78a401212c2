"""Obeying a command from someone who has a say over the thread's tickets."""

from router.messages import posts, ticket_status
from router.routing import ordering
from router.routing.dispatch import RoutingContext
from router.routing.visibility import visible_tickets
from rules.decisions import Verdict
from rules.events import Exposure, Place
from rules.scope import GateName
from rules.sources import is_chat
from rules.text.commands import Command, Verb
from tickets.approval import approvals, gates, remarks, requesters
from tickets.core import audit, controls, lifecycle, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.intake import events, subscriptions, verdicts
from tickets.models.records import CallContent, ChangeContent
from tickets.models.states import UNFINISHED, TicketState, WriteState
from tickets.models.tables import Gate, Ticket

_STOPPABLE = (TicketState.QUEUED, TicketState.RUNNING, TicketState.WAITING, TicketState.PARKED)
_RESUMABLE = (TicketState.PARKED, TicketState.CANCELLED)


def obey(context: RoutingContext, verdict: Verdict) -> str:
    """Returns what came of it. A refusal comes before the command changes anything, and is answered in the thread."""
    db, command = context.db, verdict.command
    assert command
    tickets = [lifecycle.lock(db, ticket_id) for ticket_id in verdict.tickets]
    context.stored.ticket_id = tickets[0].id if tickets else None
    if not tickets and command.verb is Verb.STATUS and not (command.ticket or command.mistyped):
        return _give_overview(context)
    if not tickets and events.awaiting_triage(db, context.event.thread):
        return f"{verdict.reason}, kept for the ticket that triage may open"
    try:
        if not tickets:
            raise Refusal(_no_ticket(context, command))
        if command.mistyped:
            raise Refusal(_hint(context, tickets, command.verb))
        return _carry_out(context, command, tickets)
    except Refusal as refusal:
        why = str(refusal).partition(":\n")[0]  # without what it quotes
        if tickets:
            audit.record(db, tickets[0], context.event.sender.login, "command.refused", verb=command.verb, why=why)
            _pass_on_remark(context, command, tickets[0], wakes=True)
        if command.verb is Verb.REJECT or (command.mistyped and command.verb is not Verb.APPROVE and command.remark):
            for ticket in tickets:  # too late, misspelt or not theirs to give, it is still an objection
                context.note_remark(ticket)
        context.tell(str(refusal))
        return f"{verdict.reason}, refused: {why}"


def _carry_out(context: RoutingContext, command: Command, tickets: list[Ticket]) -> str:
    db, by = context.db, context.event.sender.login
    match command.verb:
        case Verb.APPROVE | Verb.REJECT:
            return _decide_gate(context, command, tickets)
        case Verb.STOP:
            chosen = [ticket for ticket in tickets if ticket.state in _STOPPABLE] or tickets[:1]
            for ticket in chosen:
                controls.stop(db, ticket, by=by)
            return _confirm(context, chosen[0], f"stopped {', '.join(ticket.name for ticket in chosen)}")
        case Verb.RESUME:
            if stopped := ordering.stopped_since(db, context.stored, [ticket.id for ticket in tickets]):
                raise Refusal(f"T-{min(stopped)} was stopped after this was written, so it stays stopped.")
            ticket = next((ticket for ticket in tickets if ticket.state in _RESUMABLE), tickets[0])
            linked = [each for each in tickets if ticket.link and each.link == ticket.link and each.state in _RESUMABLE]
            chosen = [each for each in linked if not outbox.of_ticket(db, each.id, WriteState.UNKNOWN)] or [ticket]
            for each in chosen:
                controls.resume(db, each, by=by)
                _pass_on_remark(context, command, each, wakes=True)
            context.acknowledge(chosen[0])
            return _confirm(context, chosen[0], f"resumed {', '.join(each.name for each in chosen)}")
        case Verb.STATUS:
            policy, place = context.router.policy, context.event.place
            states = (ticket_status.status(db, ticket, policy, place) for ticket in tickets[:5])
            context.tell("\n\n".join(states), (ticket.repo for ticket in tickets[:5]))
            _pass_on_remark(context, command, tickets[0], wakes=True)
            if command.remark:
                context.note_remark(tickets[0])
            return f"gave the status of {tickets[0].name}"


def _give_overview(context: RoutingContext) -> str:
    event = context.event
    tickets = visible_tickets(context.db, event, context.access(), privately=event.is_answered_privately)
    repos = (ticket.repo for ticket in tickets if ticket.state in UNFINISHED)
    context.tell(ticket_status.overview(tickets, event.place, context.router.site), repos)
    return "listed the tickets that may be shown here"


def _no_ticket(context: RoutingContext, command: Command) -> str:
    if command.ticket:
        return f"There is no ticket T-{command.ticket} that can be shown here."
    if is_chat(context.event.source) and command.verb in (Verb.STOP, Verb.RESUME):
        return f"This thread has no ticket. Name one, as in `{command.verb} T-7`; `status` lists them."
    return "This thread has no ticket."


def _confirm(context: RoutingContext, ticket: Ticket, outcome: str) -> str:
    """The ticket's own notices go to its thread, which the sender may not be looking at."""
    if not subscriptions.follows(context.db, ticket, context.event.thread):
        context.tell(f"{outcome[0].upper()}{outcome[1:]}.")
    return outcome


def _decide_gate(context: RoutingContext, command: Command, tickets: list[Ticket]) -> str:
    db, event = context.db, context.event
    gate = _named_gate(context, command, tickets)
    ticket = next(ticket for ticket in tickets if ticket.id == gate.ticket_id)
    context.stored.ticket_id = ticket.id
    approvals.require_pending(gate)
    verdicts.note_gate(db, context.stored, gate)
    mandate = mandates.governing(db, ticket.id)
    rule = context.router.policy.rule(mandate.rule)
    who = context.router.policy.called(event.sender.login)
    if rule is None or not context.access(ticket.repo).may_approve(rule, gate.name):
        raise Refusal(f"{who} is not an approver of {ticket.name}'s {gate.content.noun}.{_way_out(context, ticket)}")
    if command.verb is Verb.REJECT:
        approvals.reject(db, ticket, gate, by=event.sender.login, via=context.stored.name, name=who)
    else:
        if rule.four_eyes or mandate.four_eyes:
            _require_someone_else(context, ticket, gate, who)
        if command.digest is None and not _bare_approval_is_clear(context, gate):
            line = posts.to_type(f"@{context.router.policy.name} approve {gate.digest}", event.source)
            raise Refusal(
                f"Nothing was approved. If you mean {ticket.name}'s latest {gate.content.noun}, reply: {line}"
            )
        _require_remarks_seen(context, command, ticket, gate)
        approvals.approve(db, ticket, gate, by=event.sender.login, via=context.stored.name, name=who)
    context.acknowledge(ticket)
    # After an approved change, the worker is woken once it is pushed. Any sooner, and it could edit over it.
    # After a tool call, its result wakes the worker, who might otherwise ask for it again.
    _pass_on_remark(context, command, ticket, wakes=not isinstance(gate.content, ChangeContent | CallContent))
    return _confirm(context, ticket, f"{gate.state} {ticket.name}'s {gate.content.noun} ({gate.digest})")


def _require_remarks_seen(context: RoutingContext, command: Command, ticket: Ticket, gate: Gate) -> None:
    event = context.event
    approver = remarks.Approver(
        event.sender, event.occurred_at, context.access().identities, event.thread, has_digest=bool(command.digest)
    )
    if unseen := remarks.unseen_by(context.db, gate, approver):
        line = posts.to_type(f"@{context.router.policy.name} approve {gate.digest}", event.source)
        raise Refusal(
            f"Nothing was approved, because you may not have seen this:\n\n{remarks.as_markdown(unseen, event.place)}"
            f"\n\nIf you still approve {ticket.name}'s {gate.content.noun}, reply with this line: {line}"
        )


def _require_someone_else(context: RoutingContext, ticket: Ticket, gate: Gate, who: str) -> None:
    access, people = context.access(), requesters.of(context.db, ticket.id, gate.name)
    if any(map(access.is_same_as, people)):
        raise Refusal(f"{who} asked for {ticket.name}, so someone else has to approve it.{_way_out(context, ticket)}")
    if any(map(access.could_be, people)):
        raise Refusal(
            f"{ticket.name} needs a second person, and it was asked for on another service. Approve it there, "
            f"or have the operator list both of {who}'s accounts under [people]."
        )


def _way_out(context: RoutingContext, ticket: Ticket) -> str:
    if context.event.exposure is not Exposure.DIRECT:
        return ""
    return f" Nobody else can read this, so ask again in a channel, or have the operator approve {ticket.name}."


def _named_gate(context: RoutingContext, command: Command, tickets: list[Ticket]) -> Gate:
    db = context.db
    if command.digest:
        requests = (gate for ticket in tickets for gate in gates.history(db, ticket.id))
        if gate := next((gate for gate in requests if gate.digest == command.digest), None):
            return gate
        raise Refusal(f"No request here has the digest `{command.digest}`. Copy the line from the request.")
    waiting = _waiting(context, tickets)
    if len(waiting) != 1:
        several = "Several requests are waiting, so copy the line from the one that you mean."
        raise Refusal(several if waiting else "No request is waiting.")
    return waiting[0]


def _bare_approval_is_clear(context: RoutingContext, gate: Gate) -> bool:
    """Without a digest, only if there has never been anything else that the person could have meant."""
    return (
        gate.name is not GateName.DEPLOY
        and list(gates.requested_in(context.db, context.event.thread)) == [gate]
        and gate.posted_at is not None
        and gate.posted_at <= context.event.occurred_at
    )


def _pass_on_remark(context: RoutingContext, command: Command, ticket: Ticket, *, wakes: bool) -> None:
    """What else the message said must reach the worker, or "approved, but rename it" would be lost."""
    if command.remark and not ticket.state.is_halted:
        context.pass_on(ticket, command.remark, wakes=wakes)


def _hint(context: RoutingContext, tickets: list[Ticket], verb: Verb) -> str:
    name = context.router.policy.name
    waiting = _waiting(context, tickets) if verb in (Verb.APPROVE, Verb.REJECT) else []
    line = f"@{name} {verb} {waiting[0].digest}" if len(waiting) == 1 else f"@{name} {verb}"
    meant = posts.to_type(line, context.event.source)
    return f"That is not quite a command, so nothing was done. Did you mean {meant}, alone on a line?"


def _waiting(context: RoutingContext, tickets: list[Ticket]) -> list[Gate]:
    """Only the requests that can be read from here, so that no hint hands out the digest of an unseen one."""
    requests = (gate for ticket in tickets for gate in gates.waiting(context.db, ticket.id))
    return [gate for gate in requests if Place(thread=gate.thread or "").audience == context.event.place.audience]
