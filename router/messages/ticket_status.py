"""Where a ticket stands: its status message, and its line in a list."""

import re
from collections.abc import Sequence

from sqlalchemy.orm import Session

from router.messages.attention import Links, literal
from router.messages.markdown import defuse
from rules.events import Place
from rules.policy import Policy
from rules.scope import GateName
from tickets.approval import gates
from tickets.core import audit, lifecycle, links, mandates
from tickets.models.states import UNFINISHED, DeployWait, GateState, Queued, TicketState, Waiting
from tickets.models.tables import Gate, Ticket
from tickets.reports import daily_digest

# Not a task list: on GitHub its boxes can be ticked, which looks like approving and does nothing.
_TO_DO, _PASSED = "\u25cb", "\u2713"
_STATES = {
    GateState.PENDING: "waiting for approval",
    GateState.APPROVED: "approved by {who}",
    GateState.REJECTED: "rejected by {who}",
    GateState.EXPIRED: "nobody decided in time",
}


def status(db: Session, ticket: Ticket, policy: Policy, place: Place) -> str:
    headline = _headline(db, ticket, policy, place)
    parts = [f"**{ticket.name}** · {defuse(headline)}", "\n".join(_approvals(db, ticket, policy))]
    if ticket.pull and not re.search(rf"#{ticket.pull}\b", headline):
        parts.append(f"Pull request: #{ticket.pull}")
    if _could_be_asked_to_merge(db, ticket):
        parts.append("Merge it yourself, or ask me to.")
    if ticket.link and place.audience == ticket.audience:  # elsewhere, another repository's name could be a secret
        linked = ", ".join(map(links.label, links.others(db, ticket)))
        parts.append(f"{f'In {ticket.repo}. ' if ticket.repo else ''}Linked: {linked}")
    return "\n\n".join(filter(None, parts))


def overview(tickets: Sequence[Ticket], place: Place, site: str) -> str:
    unfinished = [each for each in tickets if each.state in UNFINISHED]
    lines = [_overview_line(each, place, Links(site, console=None)) for each in unfinished]
    return "\n".join(lines) or "No ticket that can be shown here is open."


def _overview_line(ticket: Ticket, place: Place, addresses: Links) -> str:
    state = f"parked ({ticket.reason})" if ticket.state is TicketState.PARKED else doing(ticket, place)
    if ticket.pull:  # a list spans repositories, so a bare number would lead nowhere
        state = re.sub(rf"(?<!\w)#{ticket.pull}\b", lambda number: f"{ticket.repo}{number[0]}", state)
    return f"- {addresses.ticket(ticket.name, ticket.thread)} {literal(ticket.title, 70)} · {state}"


def _headline(db: Session, ticket: Ticket, policy: Policy, place: Place) -> str:
    if ticket.state is TicketState.DONE and (result := daily_digest.last_delivery(db, ticket)):
        return f"done: {result}"
    if ticket.state is TicketState.CANCELLED and (stop := audit.latest(db, ticket.id, "ticket.cancelled")):
        return doing(ticket, place).replace(stop.actor, policy.called(stop.actor))
    return doing(ticket, place)


def doing(ticket: Ticket, place: Place) -> str:
    is_elsewhere = ticket.private_thread and Place(thread=ticket.private_thread).audience != place.audience
    if is_elsewhere and ticket.state in (TicketState.PARKED, TicketState.FAILED):
        return f"{ticket.state}: {ticket.reason}"  # the detail can quote the worker
    if ticket.state in (TicketState.QUEUED, TicketState.RUNNING):
        is_held = ticket.reason in (Queued.BUDGET, Queued.MODEL)
        if is_held and is_elsewhere and ticket.reason == Queued.MODEL:
            return "waiting for the model"  # a provider's error can quote the request
        return ticket.detail if is_held and ticket.detail else "working"
    if ticket.state is TicketState.WAITING:
        return "publishing" if lifecycle.is_publishing(ticket) else ticket.detail or "waiting"
    if ticket.state is TicketState.CANCELLED:
        return ticket.detail or "stopped"
    return f"{ticket.state}: {ticket.detail}" if ticket.detail else ticket.state


def _approvals(db: Session, ticket: Ticket, policy: Policy) -> list[str]:
    """Only what a person has been asked. A gate that is waived, or may never be reached, is no news."""
    names = mandates.governing(db, ticket.id).scope.gates
    asked = (gate for name in names if (gate := gates.latest(db, ticket.id, name)))
    shown = [gate for gate in asked if gate.state in _STATES]
    if ticket.reason == Waiting.GATE and [gate.state for gate in shown] == [GateState.PENDING]:
        return []  # the headline has said so
    return [_approval_line(gate, policy) for gate in shown]


def _approval_line(gate: Gate, policy: Policy) -> str:
    state = _STATES[gate.state].format(who=policy.called(gate.decided_by or ""))
    return f"- {_PASSED if gate.state.is_passed else _TO_DO} {gate.content.noun.capitalize()}: {state}"


def _could_be_asked_to_merge(db: Session, ticket: Ticket) -> bool:
    is_idle = (ticket.state, ticket.reason) == (TicketState.WAITING, Waiting.REVIEW)
    if not is_idle or ticket.is_guest or DeployWait.of(ticket.detail) is DeployWait.BLOCKED:
        return False
    return GateName.DEPLOY in mandates.governing(db, ticket.id).scope.gates
