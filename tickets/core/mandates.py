"""The authority under which a ticket works."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from rules.events import Actor
from rules.scope import GateName, Scope
from rules.sources import CONSOLE, TERMINAL
from rules.write_permissions import NO_WRITES, Writes
from tickets.core import audit
from tickets.models.settings import Budget
from tickets.models.tables import Mandate, Ticket

_NEWEST = select(Mandate).where(Mandate.ticket_id == bindparam("ticket")).order_by(Mandate.id.desc()).limit(1)
_PAYER = _NEWEST.with_only_columns(Mandate.requester, Mandate.repo)


@dataclass(frozen=True)
class MandateTerms:
    requester: Actor
    request: str
    policy_hash: str
    scope: Scope
    gates: tuple[GateName, ...]
    budget: Budget
    rule: str | None = None
    event_id: int | None = None
    four_eyes: bool = False
    follows: bool = True
    writes: Writes = NO_WRITES
    is_quiet: bool = False


def add(db: Session, ticket: Ticket, terms: MandateTerms) -> Mandate:
    """The new mandate governs, but it keeps every gate of the earlier ones, and their repository."""
    earlier = history(db, ticket.id)
    required = {*terms.gates, *(gate for mandate in earlier for gate in mandate.gates)}
    mandate = Mandate(
        ticket_id=ticket.id,
        event_id=terms.event_id,
        requester=terms.requester,
        request=terms.request,
        rule=terms.rule,
        policy_hash=terms.policy_hash,
        repo=ticket.repo,
        scope=terms.scope,
        gates=tuple(gate for gate in GateName if gate in required),
        four_eyes=terms.four_eyes or any(mandate.four_eyes for mandate in earlier),
        follows=terms.follows,
        writes=terms.writes or None,
        is_quiet=terms.is_quiet,
        budget=terms.budget,
    )
    db.add(mandate)
    renew_budget(ticket)
    audit.record(
        db,
        ticket,
        terms.requester.login,
        "mandate.added",
        rule=terms.rule,
        scope=terms.scope,
        gates=", ".join(mandate.gates),
        event=terms.event_id and f"E-{terms.event_id}",
        policy=terms.policy_hash,
    )
    return mandate


def history(db: Session, ticket_id: int) -> list[Mandate]:
    return list(db.scalars(select(Mandate).where(Mandate.ticket_id == ticket_id).order_by(Mandate.id)))


def governing(db: Session, ticket_id: int) -> Mandate:
    return db.scalars(_NEWEST, {"ticket": ticket_id}).one()


def payer(db: Session, ticket_id: int) -> tuple[Actor, str | None]:
    """The governing one's requester and repository. Every step asks, and the rest of it is slow to load."""
    requester, repo = db.execute(_PAYER, {"ticket": ticket_id}).one()
    return requester, repo


def requesters(db: Session, ticket_id: int) -> frozenset[str]:
    people = [mandate.requester for mandate in history(db, ticket_id)]
    return frozenset(name for each in people for name in (each.identity, Actor.alias_of(each.source, each.login)))


def is_scope_chosen(ticket: Ticket) -> bool:
    """In a thread a rule sets the scope. Here the requester did, so it lasts until someone asks for more."""
    return ticket.source in (CONSOLE, TERMINAL)


def renew_budget(ticket: Ticket) -> None:
    ticket.spent_steps = ticket.spent_tokens = 0
    ticket.spent_seconds = ticket.billed_seconds = ticket.spent_usd = 0.0
