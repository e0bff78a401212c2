"""Routes one stored event. The verdict and all that it causes are one transaction."""

from dataclasses import dataclass, replace

import structlog
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line
from router import failures
from router.context import Router
from router.failures import Revoked, TryLater
from router.routing import bystanders, outcomes, stalls
from router.routing.acting import Acting
from router.routing.echoes import with_own_labels
from router.routing.lookups import with_facts
from router.routing.situation import in_full, situation_of, thread_continued
from rules.decisions import Decision, Verdict
from rules.events import Event
from rules.facts import FactNeeded, Facts, FileText
from rules.routing import all_trigger_keys, decide, trigger_keys
from tickets import absence, events, leases, routings
from tickets.database import lock_name
from tickets.leases import Lease, LeaseLost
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
        try:
            if lease.attempt > failures.MAX_ATTEMPTS:
                raise TryLater("the router died on every attempt")
            stored = await self._route(lease)
        except stalls.MustWait as wait:
            await ledger.write(stalls.wait_in_line, lease, str(wait))
        except (TryLater, Revoked) as error:
            await ledger.write(self.record_error, lease, error)
        else:
            log_decision(stored)

    async def _route(self, lease: Lease[StoredEvent]) -> StoredEvent:
        write = self.router.ledger.write
        facts: dict[str, str] = {}
        try:
            return await with_facts(
                self.router, facts, lambda: write(self.route_event, lease, facts), tries=lease.attempt
            )
        except (TryLater, Revoked) as error:
            try:
                return await write(self.route_event, lease, facts, cannot_look_up=True)
            except FactNeeded:
                raise error from None

    def route_event(
        self, db: Session, lease: Lease[StoredEvent], facts: Facts, *, cannot_look_up: bool = False
    ) -> StoredEvent:
        stored, event = hold_event(db, lease)
        if not events.is_next(db, stored):
            raise LeaseLost(f"an event before {stored.name} has come in")
        policy = self.router.policy
        event = stored.content = with_own_labels(db, in_full(db, stored, event, facts, policy.name), facts)
        if thread := thread_continued(db, stored, event, policy.name):
            events.move_to(db, stored, thread)
            return stored
        keys = trigger_keys(event, policy.name)
        situation = replace(situation_of(db, stored, event, facts, policy), cannot_look_up=cannot_look_up)
        verdict = decide(event, policy, situation)
        if verdict.grant and verdict.grant.as_anyone:
            # The cap spans threads, so it is counted again with the sender's other events held back.
            lock_name(db, f"sender:{event.sender.login}")
            situation = replace(situation, allowed_today=events.allowed_today(db, event.sender.login))
            verdict = decide(event, policy, situation)
        if verdict.decision not in (Decision.DROPPED, Decision.DUPLICATE):
            stalls.keep_order(db, stored, verdict)
            opens = verdict.decision is Decision.OPENED
            holder = events.claim_triggers(db, stored.id, (*keys, *(all_trigger_keys(event) if opens else ())))
            if holder != stored.id:  # the same thing, under its repository's other name
                verdict = Verdict(Decision.DUPLICATE, f"the same trigger as E-{holder}")
                situation = replace(situation, first_seen_as=f"E-{holder}")
        routings.record(db, stored, policy, situation, verdict)
        stored.rule, stored.observed, stored.facts = verdict.rule, verdict.observed, _worth_keeping(facts)
        delay = self.router.timing.settle_seconds if verdict.decision is Decision.TRIAGE else 0
        events.conclude(db, stored, verdict.decision, verdict.reason, delay=delay)
        if verdict.observed:
            stored.ticket_id = verdict.tickets[0] if verdict.tickets else None
        else:
            outcomes.carry_out(Acting(db, self.router, stored, event, facts), verdict, situation)
        bystanders.inform(db, stored, event, situation)
        return stored

    def record_error(self, db: Session, lease: Lease[StoredEvent], error: Exception) -> None:
        stored = leases.hold(db, lease)
        is_lookup = isinstance(error, TryLater | Revoked)
        problem = one_line(redact(str(error) if is_lookup else f"{type(error).__name__}: {error}"), 400)
        log.warning("event.not_routed", id=stored.name, attempt=stored.attempts, error=problem)
        if failures.may_be_the_network(error) and absence.excuse(
            stored, self.router.timing, failures.wait_asked_by(error)
        ):
            stored.reason = events.STALLED + problem
        elif isinstance(error, Revoked) or stored.attempts >= (failures.MAX_ATTEMPTS if is_lookup else _MAX_ERRORS):
            events.set_aside(db, stored, problem)
        else:
            stored.reason = events.STALLED + problem
            leases.postpone(stored, self.router.timing.backoff(stored.attempts, failures.wait_asked_by(error)))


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


def _worth_keeping(facts: Facts) -> dict[str, str]:
    """A file's text decides nothing, and the inbox has it."""
    return {key: value for key, value in facts.items() if not key.startswith(FileText("").key)}
