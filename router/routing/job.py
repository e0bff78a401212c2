"""Routes one stored event. The verdict and all that it causes are one transaction."""

from dataclasses import dataclass

import structlog
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line
from router import failures
from router.context import Router
from router.failures import TryLater
from router.routing import commands
from router.routing.acting import Acting
from router.routing.lookups import with_facts
from rules.decisions import Decision, Situation, Verdict
from rules.events import Event
from rules.facts import Facts
from rules.routing import all_trigger_keys, decide, trigger_keys
from tickets import events, leases, lifecycle, threads
from tickets.database import lock_name
from tickets.leases import Lease
from tickets.ledger import Work
from tickets.schema import StoredEvent

log = structlog.get_logger()

_MAX_ERRORS = 3


@dataclass
class RoutingJob:
    router: Router
    work: Work = Work.ROUTING

    def claim(self, db: Session, limit: int) -> list[Lease[StoredEvent]]:
        return events.claim(db, Decision.PENDING, limit, self.router.timing.lease_seconds)

    async def handle(self, lease: Lease[StoredEvent]) -> None:
        ledger = self.router.ledger
        facts: dict[str, str] = {}
        try:
            if lease.attempt > failures.MAX_ATTEMPTS:
                raise TryLater("the router died on every attempt")
            stored = await with_facts(self.router, facts, lambda: ledger.write(self.route_event, lease, facts))
        except TryLater as error:
            await ledger.write(self.record_error, lease, error)
        else:
            log_decision(stored)

    def route_event(self, db: Session, lease: Lease[StoredEvent], facts: Facts) -> StoredEvent:
        stored, event = hold_event(db, lease)
        policy = self.router.policy
        keys = trigger_keys(event, policy.name)
        situation = self._situation(db, stored, event, facts, events.trigger_holder(db, keys[0]))
        verdict = decide(event, policy, situation)
        if verdict.decision not in (Decision.DROPPED, Decision.DUPLICATE):
            opens = verdict.decision is Decision.OPENED
            holder = events.claim_triggers(db, stored.id, (*keys, *(all_trigger_keys(event) if opens else ())))
            if holder != stored.id:  # the same thing, under its repository's other name
                verdict = Verdict(Decision.DUPLICATE, f"the same trigger as E-{holder}")
        stored.rule, stored.observed, stored.facts = verdict.rule, verdict.observed, dict(facts)
        delay = self.router.timing.settle_seconds if verdict.decision is Decision.TRIAGE else 0
        events.conclude(db, stored, verdict.decision, verdict.reason, delay=delay)
        if verdict.observed:
            stored.ticket_id = verdict.tickets[0] if verdict.tickets else None
        else:
            _act(Acting(db, self.router, stored, event, facts), verdict)
        return stored

    def record_error(self, db: Session, lease: Lease[StoredEvent], error: Exception) -> None:
        stored = leases.hold(db, lease)
        is_lookup = isinstance(error, TryLater)
        problem = one_line(redact(str(error) if is_lookup else f"{type(error).__name__}: {error}"), 400)
        log.warning("event.not_routed", id=stored.name, attempt=stored.attempts, error=problem)
        if stored.attempts >= (failures.MAX_ATTEMPTS if is_lookup else _MAX_ERRORS):
            events.set_aside(db, stored, problem)
        else:
            stored.reason = f"will be tried again: {problem}"
            leases.postpone(stored, self.router.timing.backoff(stored.attempts, failures.wait_asked_by(error)))

    def _situation(self, db: Session, stored: StoredEvent, event: Event, facts: Facts, holder: int | None) -> Situation:
        return Situation(
            facts=facts,
            tickets=threads.tickets_in(db, event.thread),
            first_seen_as=None if holder in (None, stored.id) else f"E-{holder}",
            live_since=events.live_since(db),
            bot_turns=events.bot_turns(db, event.thread) if event.sender.is_bot else 0,
            allowed_today=events.allowed_today(db, event.sender.login),
        )


def hold_event(db: Session, lease: Lease[StoredEvent]) -> tuple[StoredEvent, Event]:
    """Also locks the thread, so that no event is judged while triage is opening a ticket there."""
    lock_name(db, db.get_one(StoredEvent, lease.id).thread or "")
    stored = leases.hold(db, lease)
    assert stored.content
    return stored, stored.content


def log_decision(stored: StoredEvent) -> None:
    log.info(
        f"event.{stored.decision}",
        id=stored.name,
        kind=stored.kind,
        thread=stored.thread,
        reason=stored.reason,
        **({"observed": True} if stored.observed else {}),
    )


def _act(acting: Acting, verdict: Verdict) -> None:
    if verdict.decision is Decision.OPENED:
        assert verdict.grant
        acting.open(verdict.grant)
    elif verdict.decision is Decision.COMMAND:
        acting.stored.reason = commands.obey(acting, verdict)
    elif verdict.decision is Decision.FORWARDED:
        ticket = lifecycle.lock(acting.db, verdict.tickets[0])
        if not verdict.is_pull_news:
            acting.forward(ticket, verdict.grant, wakes=verdict.wakes)
        elif not acting.report_pull_news(ticket):
            events.conclude(acting.db, acting.stored, Decision.DROPPED, f"the echo of {ticket.name}'s own write")
