"""Steering from the command line or the console. Whoever can write the ledger needs no further right."""

import secrets
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from rules.events import Actor, Exposure, Place
from rules.policy import Policy, Rule
from rules.scope import GateName, Scope
from rules.sources import CONSOLE, TERMINAL
from tickets.admin.attachments import NONE, Attachments
from tickets.approval import approvals, gates, remarks, requesters
from tickets.core import audit, controls, lifecycle, mandates, opening
from tickets.core.mandates import MandateTerms
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.records import OPERATOR
from tickets.models.settings import Budget
from tickets.models.states import GateState, JobKind, TicketState
from tickets.models.tables import Gate, Mandate, Ticket
from tickets.queue import jobs, pause
from tickets.runs import inbox
from tickets.runs.quoting import quoted

MAX_MESSAGE_CHARS = 65_536
"""Messages: a message from the console or the command line."""
_START_CHOSEN = "start.chosen"


@dataclass(frozen=True)
class Operator:
    """Who acts, and through what."""

    actor: Actor = OPERATOR
    via: str = "the command line"
    identities: frozenset[str] = frozenset()  # of their accounts elsewhere


_COMMAND_LINE = Operator()


def open_request(
    db: Session, text: str, repo: str | None, scope: Scope, policy: Policy, budget: Budget, attached: Attachments = NONE
) -> int:
    check_message(text)
    pause.require_none(db)
    terms = MandateTerms(OPERATOR, text, policy.hash, scope, scope.gates, budget)
    # Each `ask` is a conversation of its own.
    place = Place(thread=f"{TERMINAL}:{secrets.token_hex(6)}")
    ticket = opening.open_ticket(db, opening.NewTicket(text, place, Exposure.DIRECT, repo), terms)
    deliver(db, ticket, quoted("request", text, author=OPERATOR.login), attached, OPERATOR)
    return ticket.id


def deliver(
    db: Session, ticket: Ticket, words: str, attached: Attachments, sender: Actor, event_id: int | None = None
) -> None:
    """`words` are quoted already."""
    for name in attached.names:
        audit.record(db, ticket, sender.login, "file.attached", name=name)
    inbox.add_files(db, ticket, attached.files)
    text = "\n".join([words, *attached.quotes])
    opening.deliver(db, ticket, text, wakes=True, place=ticket.reply_to, event_id=event_id, images=attached.images)


def start_from(db: Session, ticket_id: int, commit: str, *, is_uncommitted: bool) -> None:
    """For a ticket on the operator's own checkout, which is now at `commit`. A change that waits is proposed again."""
    ticket = lifecycle.lock(db, ticket_id)
    uncommitted = commit if is_uncommitted else None
    if uncommitted != uncommitted_start(db, ticket_id):
        audit.record(db, ticket, OPERATOR.login, _START_CHOSEN, uncommitted=uncommitted)
    if ticket.state.is_halted or (ticket.checkout and ticket.checkout.instructions == commit):
        return
    jobs.ask(db, ticket, JobKind.CHECKOUT)
    is_waiting = any(gate.name is GateName.CHANGE for gate in gates.waiting(db, ticket_id))
    if is_waiting or jobs.is_preparing(db, ticket_id):
        jobs.drop(db, ticket_id, *jobs.PREPARING)
        gates.supersede(db, ticket, [GateName.CHANGE], "the operator's checkout has moved", [GateState.PENDING])
        inbox.note(db, ticket, "The person has done more work, so your change has lapsed. Check and propose it again.")
        lifecycle.settle(db, ticket)


def uncommitted_start(db: Session, ticket_id: int) -> str | None:
    """The commit of the operator's working tree that the ticket is to start from, in place of their HEAD."""
    chosen = audit.latest(db, ticket_id, _START_CHOSEN)
    return chosen.details.get("uncommitted") if chosen else None


def approve_gate(
    db: Session, ticket_id: int, digest: str | None, acting_as: Operator = _COMMAND_LINE, *, seen: int = 0
) -> Gate | Refusal:
    """`seen` is the newest remark that the approver has read.

    The refusal over later ones is for the caller to raise, once the commit has recorded that they were told.
    """
    ticket = lifecycle.lock(db, ticket_id)
    gate = named_gate(db, ticket, digest)
    approvals.require_pending(gate)
    approver = remarks.Approver(
        acting_as.actor, clock.now(), acting_as.identities, seen=seen, has_digest=digest is not None
    )
    if unseen := remarks.unseen_by(db, gate, approver)[: remarks.MAX_SHOWN]:
        said = " ".join(f'{each.author.login} wrote: "{each.text}"' for each in unseen)
        return Refusal(f"Nothing was approved. Approve again if you still mean to, once you have read this. {said}")
    approvals.approve(db, ticket, gate, by=acting_as.actor.login, via=acting_as.via)
    return gate


def reject_gate(
    db: Session,
    ticket_id: int,
    digest: str | None,
    reason: str,
    acting_as: Operator = _COMMAND_LINE,
    *,
    attached: Attachments = NONE,
) -> Gate:
    ticket = lifecycle.lock(db, ticket_id)
    gate = named_gate(db, ticket, digest)
    approvals.reject(db, ticket, gate, by=acting_as.actor.login, via=acting_as.via)
    if reason.strip() or attached.names:
        _tell(db, ticket, reason, attached, acting_as)
    return gate


def stop_ticket(db: Session, ticket_id: int, acting_as: Operator = _COMMAND_LINE) -> None:
    controls.stop(db, lifecycle.lock(db, ticket_id), by=acting_as.actor.login)


def parked(db: Session, only: int | None = None) -> list[int]:
    """Less those of `ask`, which no daemon would take up."""
    found = select(Ticket.id).where(Ticket.state == TicketState.PARKED, Ticket.source != TERMINAL).order_by(Ticket.id)
    return list(db.scalars(found if only is None else found.where(Ticket.id == only).with_for_update(key_share=True)))


def resume_ticket(db: Session, ticket_id: int, acting_as: Operator = _COMMAND_LINE) -> None:
    controls.resume(db, lifecycle.lock(db, ticket_id), by=acting_as.actor.login)


def reply_to_ticket(
    db: Session,
    ticket_id: int,
    text: str,
    policy: Policy,
    budget: Budget,
    acting_as: Operator = _COMMAND_LINE,
    *,
    may_order: bool = True,
    scope: Scope | None = None,
    attached: Attachments = NONE,
) -> None:
    """Someone who may only approve can get an answer from a done ticket, but cannot order new work.

    `scope` asks for more than the ticket may do now.
    """
    ticket = lifecycle.lock(db, ticket_id)
    if ticket.state.is_halted:
        fix = f"; `signalbox resume {ticket.name}` first" if ticket.state is TicketState.CANCELLED else ""
        raise Refusal(f"{ticket.name} is {ticket.state} and reads nothing{fix}.")
    # The mandate and the approvers must show that there was more than the words.
    said = f"{text} (attached: {', '.join(attached.names)})".strip() if attached.names else text
    last = mandates.governing(db, ticket.id)
    wider = scope if scope and scope.exceeds(last.scope) else None
    if wider and not may_order:
        raise Refusal(f"No rule lets {acting_as.actor.login} ask more of {ticket.name}.")
    if wider or ticket.state is TicketState.DONE:
        terms = replace(_new_terms(ticket, last, wider, redact(said), policy, budget), requester=acting_as.actor)
        opening.extend(db, ticket, terms if may_order else replace(terms, scope=Scope.ANSWER))
    _tell(db, ticket, text, attached, acting_as)
    remarks.add(db, ticket, acting_as.actor, said, said_at=clock.now())
    if gates.pending(db, ticket.id) is None:  # or else it is a review, like the reason of a rejection
        requesters.add(db, ticket, acting_as.actor)


def widest_scope(ticket: Ticket, rule: Rule | None) -> Scope:
    if ticket.repo is None:
        return Scope.ANSWER
    return Scope.CHANGE if outbox.is_local(ticket.repo) else rule.scope if rule else Scope.DEPLOY


def _new_terms(
    ticket: Ticket, last: Mandate, wider: Scope | None, text: str, policy: Policy, budget: Budget
) -> MandateTerms:
    rule = policy.allowing_rule(last.rule)
    widest = widest_scope(ticket, rule)
    if wider and wider.exceeds(widest):
        raise Refusal(f'{ticket.name}\'s rule and repository allow no more than the scope "{widest}".')
    is_kept = rule is None or mandates.is_scope_chosen(ticket)
    scope = wider or (last.scope if is_kept and not last.scope.exceeds(widest) else widest)
    terms = MandateTerms(OPERATOR, text, policy.hash, scope, scope.gates, budget, follows=last.follows)
    if rule is None:
        return terms
    return replace(terms, gates=rule.required_gates, rule=rule.name, four_eyes=rule.four_eyes, writes=rule.writes)


def _tell(db: Session, ticket: Ticket, text: str, attached: Attachments, acting_as: Operator) -> None:
    check_message(text, may_be_empty=bool(attached.names))
    person = (
        acting_as.actor.login if acting_as.actor.source == CONSOLE else None
    )  # whose access a private mount depends on
    audit.record(db, ticket, acting_as.actor.login, "message.delivered", via=acting_as.via, person=person)
    deliver(db, ticket, quoted("message", text, author=acting_as.actor.login), attached, acting_as.actor)


def check_message(text: str, *, may_be_empty: bool = False) -> None:
    if not (may_be_empty or text.strip()):
        raise Refusal("The message is empty; say what you want done.")
    if len(text) > MAX_MESSAGE_CHARS:
        raise Refusal(f"The message has {len(text):,} characters; keep it within {MAX_MESSAGE_CHARS:,}.")


def named_gate(db: Session, ticket: Ticket, digest: str | None) -> Gate:
    if digest is None:
        waiting = gates.waiting(db, ticket.id)
        if not waiting:
            raise Refusal(f"{ticket.name} is {ticket.state}, and no gate of it is waiting for a decision.")
        if len(waiting) > 1:
            raise Refusal(f"Several requests of {ticket.name} wait; give the digest that `signalbox show` prints.")
        return waiting[0]
    gate = next((gate for gate in gates.history(db, ticket.id) if gate.digest == digest.lower()), None)
    if gate is None:
        raise Refusal(f"{ticket.name} has no request `{digest}`; `signalbox show {ticket.name}` gives the digest.")
    return gate
