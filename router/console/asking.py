"""A request typed into the console. It is stored as an event, and opens a ticket whose thread is its page."""

import re
import secrets
from dataclasses import dataclass, replace

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from router.console.viewer import Viewer
from router.dependencies import RouterDeps
from router.routing.lookups import with_facts
from rules.access import Access
from rules.decisions import Decision
from rules.events import Exposure, Place
from rules.facts import Facts
from rules.matching import fits_pattern
from rules.policy import Action, Rule
from rules.repositories import covers_repo
from rules.scope import Scope
from rules.sources import CONSOLE
from rules.validation import ANY_DM
from tickets.admin import operator
from tickets.admin.attachments import NONE, Attachments
from tickets.core import opening
from tickets.core.mandates import MandateTerms
from tickets.core.visibility import own_audience
from tickets.db.database import lock_name
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import StoredEvent
from tickets.runs.quoting import quoted


@dataclass(frozen=True)
class ConsoleRequest:
    text: str
    repo: str | None
    scope: Scope
    key: str  # the same key again is the same request
    attached: Attachments = NONE


async def ask(router: RouterDeps, viewer: Viewer, asked: ConsoleRequest) -> str:
    """Returns the ticket's name."""
    if asked.repo is None and asked.scope is not Scope.ANSWER:
        raise HTTPException(422, f'The scope "{asked.scope}" needs a repository.')
    facts: dict[str, str] = {}
    stored = await with_facts(
        router, facts, lambda: router.ledger.write(store_request, router, viewer, asked, facts), tries=1
    )
    if stored.ticket_id is None:
        raise HTTPException(403, f"Nothing was started: {stored.reason}.")
    return f"T-{stored.ticket_id}"


def store_request(db: Session, router: RouterDeps, viewer: Viewer, asked: ConsoleRequest, facts: Facts) -> StoredEvent:
    policy, delivery = router.policy, f"{viewer.name}:{asked.key}"
    lock_name(db, f"{CONSOLE}:{delivery}")
    arrival = Arrival(
        CONSOLE, delivery, "console.request", redact(asked.text).encode(errors="replace"), sender=viewer.name
    )
    is_new = events.store_events(db, [arrival])
    stored = db.scalars(select(StoredEvent).filter_by(source=CONSOLE, delivery_id=delivery)).one()
    if not is_new:
        return stored
    audience = f"{CONSOLE}:{asked.repo.lower()}" if asked.repo else own_audience(viewer.name)
    place = Place(thread=f"{audience}#{secrets.token_hex(6)}")
    stored.thread = place.thread
    request = quoted("request", redact(asked.text), author=viewer.name)
    terms = MandateTerms(viewer.actor, request, policy.hash, asked.scope, asked.scope.gates, router.budgets.ticket)
    access, rule = Access(policy, facts, asked.repo, viewer.actor), None
    if not viewer.is_operator:
        rule = next((rule for rule in policy.rules if _decides(rule, asked, access)), None)
        stored.rule, stored.facts = rule.name if rule else None, dict(facts)
        if why_not := _objection(rule, asked, access):
            events.conclude(db, stored, Decision.DROPPED, why_not)
            return stored
        assert rule
        terms = replace(terms, gates=rule.required_gates, rule=rule.name, four_eyes=rule.four_eyes, writes=rule.writes)
    origin = opening.NewTicket(asked.text, place, Exposure.TEAM if asked.repo else Exposure.DIRECT, asked.repo)
    ticket = opening.open_ticket(db, origin, replace(terms, event_id=stored.id))
    ticket.read_outsider = rule is not None and access.is_outsider(rule)
    operator.deliver(db, ticket, request, asked.attached, viewer.actor, stored.id)
    stored.ticket_id = ticket.id
    events.conclude(db, stored, Decision.OPENED, f'rule "{rule.name}" opens a ticket' if rule else "the operator asked")
    return stored


def _decides(rule: Rule, asked: ConsoleRequest, access: Access) -> bool:
    """Rules for an automation, a label or certain channels allow less than a free request, so they are passed over."""
    if not fits_pattern(asked.text, rule):
        return False
    if rule.labels is not None or (rule.channels is not None and ANY_DM not in rule.channels):
        return False
    if rule.events is not None and not any(re.match(r"\*|issue_comment|message|app_mention", e) for e in rule.events):
        return False
    if rule.action is Action.DROP:
        is_meant = rule.repos is None or (asked.repo is not None and covers_repo(rule, asked.repo))
        return is_meant and ("anyone" in rule.senders or access.may_ask(rule))
    return rule.prompt is None and (asked.repo is None or covers_repo(rule, asked.repo)) and access.may_ask(rule)


def _objection(rule: Rule | None, asked: ConsoleRequest, access: Access) -> str | None:
    if rule is None:
        return f"no rule lets {access.actor.login} ask " + (
            f"in {asked.repo}" if asked.repo else "without a repository"
        )
    if rule.action is Action.DROP:
        return f'rule "{rule.name}" drops it'
    if asked.scope.exceeds(rule.scope):
        return f'rule "{rule.name}" allows no more than the scope "{rule.scope}"'
    return None if access.policy.is_live(rule.name) else f'rule "{rule.name}" only observes'
