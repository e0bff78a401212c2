"""Recording each model call, and whether a ticket's own budget allows another."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.llm import meter
from adapters.llm.messages import Usage
from adapters.text import counted
from rules.events import Actor
from rules.sources import TERMINAL
from tickets.budgets.spend import dollars
from tickets.core import mandates
from tickets.models.settings import Budget, DailyBudget
from tickets.models.tables import ModelCall, StoredEvent, Ticket
from tickets.queue import leases, model_outages


def record(db: Session, usage: Usage, purpose: str, *, ticket_id: int | None) -> ModelCall:
    """Counts towards the daily budgets, but not the ticket's own budget."""
    if ticket_id is None:
        return _add(db, usage, purpose)
    call = _add(db, usage, purpose, *mandates.payer(db, ticket_id))
    call.ticket_id = ticket_id
    return call


def record_cut_off(db: Session, usage: Usage, purpose: str, ticket_id: int) -> None:
    """With no lease, since losing that is one way for a call to end."""
    ticket = leases.locked(db, Ticket, ticket_id)
    if purpose != meter.CUT_OFF:
        record(db, usage, purpose, ticket_id=ticket_id)
    elif ticket and not model_outages.is_down(db, Ticket, ticket.host):
        _debit(ticket, record(db, usage, purpose, ticket_id=ticket_id))


def record_triage(
    db: Session, usage: Usage, event_id: int, sender: Actor, repo: str | None, purpose: str = "triage"
) -> None:
    if purpose == meter.CUT_OFF and model_outages.is_down(db, StoredEvent):
        return
    _add(db, usage, purpose, sender, repo).event_id = event_id
    if purpose == "triage":
        model_outages.end(db, purpose)


def charge(db: Session, ticket: Ticket, usage: Usage, purpose: str) -> None:
    call = record(db, usage, purpose, ticket_id=ticket.id)
    call.seconds, ticket.billed_seconds = ticket.spent_seconds - ticket.billed_seconds, ticket.spent_seconds
    _debit(ticket, call)
    if ticket.source != TERMINAL:  # whose key need not be the daemon's
        model_outages.end(db, purpose, ticket.host)


def charge_triage(db: Session, ticket: Ticket, event_id: int) -> None:
    """The ticket that triage opens, or passes a message to, pays for that."""
    unpaid = select(ModelCall).where(ModelCall.event_id == event_id, ModelCall.ticket_id.is_(None))
    for call in db.scalars(unpaid).all():
        call.ticket_id, call.repo = ticket.id, ticket.repo and ticket.repo.lower()
        _debit(ticket, call)


def exhausted(ticket: Ticket, budget: Budget) -> str | None:
    return cap_reached(budget, ticket.spent_steps, ticket.spent_tokens, ticket.spent_seconds, ticket.spent_usd)


def cap_reached(caps: Budget | DailyBudget, steps: int, tokens: int, seconds: float, usd: float) -> str | None:
    if caps.steps and steps >= caps.steps:
        return counted(caps.steps, "step")
    if caps.tokens and tokens >= caps.tokens:
        return counted(caps.tokens, "token")
    if caps.minutes and seconds >= caps.minutes * 60:
        return f"{caps.minutes:g} minutes"
    if caps.usd and round(usd, 9) >= caps.usd:
        return dollars(caps.usd)
    return None


def _debit(ticket: Ticket, call: ModelCall) -> None:
    ticket.spent_tokens += call.input_tokens + call.output_tokens
    ticket.spent_usd += call.usd or 0


def _add(db: Session, usage: Usage, purpose: str, payer: Actor | None = None, repo: str | None = None) -> ModelCall:
    call = ModelCall(
        purpose=purpose,
        model=usage.model,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=usage.cached_tokens,
        usd=usage.usd,
        requester=payer and Actor.alias_of(payer.source, payer.login),
        repo=repo and repo.lower(),
    )
    db.add(call)
    return call
