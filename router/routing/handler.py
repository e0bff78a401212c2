"""Routes one stored event. The verdict and all that it causes are one transaction."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import structlog
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import one_line
from router import failures
from router.dependencies import RouterDeps
from router.failures import Failure, Revoked, TryLater
from router.github import renames
from router.routing import ordering, pending_stops, priority
from router.routing.lookups import with_facts
from router.routing.own_writes import with_own_labels
from router.routing.prefilter import Prefilter
from router.routing.priority import Throttle
from router.routing.record import log_decision, record_verdicts
from router.routing.situation import SituationReader, complete_message, thread_continued
from rules.decisions import Decision, Situation, Verdict
from rules.events import Event
from rules.facts import FactNeeded, Facts, OwnLogin
from rules.routing import all_trigger_keys, decide, trigger_keys
from rules.stored_verdict import UNHEARD
from rules.text.edits import wording_key
from tickets.core import lifecycle, repositories
from tickets.db.database import lock_name
from tickets.db.ledger import LedgerUnavailable, Work
from tickets.intake import events, holds
from tickets.intake.priorities import Priority
from tickets.intake.verdicts import Judgement
from tickets.models.states import EventWait
from tickets.models.tables import StoredEvent
from tickets.queue import leases
from tickets.queue.leases import Lease, LeaseLost
from tickets.queue.retries import RetryDecision, RetryPolicy

log = structlog.get_logger()

# A look-up is waited for as long as a write is. Any other error is a fault of ours.
RETRY = RetryPolicy(
    attempts=failures.RETRY.attempts,
    on=lambda error: isinstance(error, TryLater),
    otherwise=3,
    attempts_for={Revoked: 1},
)
# Prefiltered in one transaction, for which a delivery may have to wait.
_GROUP = 64
_THREAD = select(StoredEvent.thread).where(StoredEvent.id == bindparam("id"))


class RoutingHandler:
    work = Work.ROUTING

    def __init__(self, router: RouterDeps) -> None:
        self.router = router
        self._throttle = Throttle()
        self._prefilter = Prefilter(router, self._throttle.gives_way_to_stop)
        self._own_logins: dict[str, str] = {}  # by their facts' keys

    def claim(self, db: Session, limit: int) -> list[Lease[StoredEvent]]:
        repositories.refresh(db, self.router.live_config)
        seconds = self.router.timing.lease_seconds
        taken = [leases.take(stored, seconds) for stored in priority.first(db, limit)]
        if self._throttle.gives_way_to_stop(db) or self._throttle.must_wait(db):
            return taken
        left = self._prefilter.filter(db, events.next_for(db, Decision.PENDING, max(limit, _GROUP)))
        return taken + [leases.take(stored, seconds) for stored in left[: limit - len(taken)]]

    async def handle(self, lease: Lease[StoredEvent]) -> None:
        ledger = self.router.ledger
        try:
            if lease.attempt > RETRY.attempts:
                await self._give_up(lease, TryLater(failures.ROUTER_DIED))
                return
            stored = await self._route(lease)
        except ordering.MustWait as wait:
            await ledger.write(ordering.wait_in_line, lease, wait.stalled)
        except (TryLater, Revoked) as error:
            await ledger.write(self.record_error, lease, error)
        except Exception as error:
            if lease.attempt < RETRY.limit(error) or isinstance(error, LeaseLost | LedgerUnavailable):
                raise
            log.exception("work.crashed", row=lease.id)
            await self._give_up(lease, error)
        else:
            log_decision(stored)

    async def _give_up(self, lease: Lease[StoredEvent], error: Exception) -> None:
        """Its sender is looked up first, or an outsider could hold a ticket with a text that breaks routing."""
        router, facts = self.router, dict[str, str]()
        ask = partial(router.ledger.read, pending_stops.ask_for_rights, lease.id, router.policy, facts)
        with suppress(Failure):
            await with_facts(router, facts, ask, tries=lease.attempt)
        await router.ledger.write(self.record_error, lease, error, facts)

    async def _route(self, lease: Lease[StoredEvent]) -> StoredEvent:
        facts: dict[str, str] = {}
        attempt = partial(self.router.ledger.write, self.route_event, lease, facts)
        try:
            return await with_facts(self.router, facts, attempt, tries=lease.attempt)
        except (TryLater, Revoked) as error:
            try:
                return await self.router.ledger.write(self.route_event, lease, facts, cannot_look_up=True)
            except FactNeeded:
                raise error from None
        finally:
            self._own_logins |= {key: login for key, login in facts.items() if key.startswith(OwnLogin("").key)}

    def route_event(
        self, db: Session, lease: Lease[StoredEvent], facts: Facts, *, cannot_look_up: bool = False
    ) -> StoredEvent:
        stored, event = hold_event(db, lease)
        is_next = events.is_next(db, stored)
        if not is_next and stored.priority < Priority.STOP:
            raise LeaseLost(f"an event before {stored.name} has come in")
        if stored.priority <= Priority.REPEATED and self._throttle.gives_way_to_stop(db, stored.thread):
            raise LeaseLost("a stop has come in")
        if (current := renames.under_current_name(db, event, facts)).thread != event.thread:
            stored.content, stored.thread = current, current.thread
            events.conclude(db, stored, Decision.PENDING, "to be routed under its repository's new name")
            return stored
        repositories.refresh(db, self.router.live_config)  # another router may just have found a rename
        policy = self.router.policy
        event = stored.content = with_own_labels(db, complete_message(db, stored, event, facts, policy.name), facts)
        if thread := thread_continued(db, stored, event, policy.name):
            events.move_to(db, stored, thread)
            return stored
        situation = replace(
            SituationReader(db, policy, [event]).situation(stored, event, facts), cannot_look_up=cannot_look_up
        )
        situation = ordering.as_when_written(db, stored, situation)
        situation, verdict = self._refused_again(event, situation) or self._decide(event, situation)
        if verdict.decision is Decision.DROPPED:
            self.router.refusals.remember(event, facts)
        if verdict.grant and verdict.grant.as_anyone:
            # The cap spans threads, so it is counted again with the sender's other events held back.
            sender = event.sender.login
            lock_name(db, f"sender:{sender}")
            situation = replace(situation, allowed_today=events.allowed_today(db, [sender])[sender])
            situation, verdict = self._decide(event, situation)
        if verdict.decision not in UNHEARD:
            ordering.keep_order(db, stored, verdict, situation, is_next=is_next)
            keys = (wording_key(event),) if verdict.is_rewording else trigger_keys(event, policy.name)
            opens = verdict.decision is Decision.OPENED
            holder = events.claim_triggers(db, stored.id, (*keys, *(all_trigger_keys(event) if opens else ())))
            if holder != stored.id:  # the same edit, or the same thing under its repository's other name
                verdict = Verdict(Decision.DUPLICATE, f"the same trigger as E-{holder}")
                situation = replace(situation, first_seen_as=f"E-{holder}")
        record_verdicts(db, self.router, [Judgement(stored, event, situation, verdict)])
        return stored

    def _refused_again(self, event: Event, situation: Situation) -> tuple[Situation, Verdict] | None:
        if not situation.facts and (rights := self.router.refusals.recall(event)):
            with suppress(FactNeeded):
                situation, verdict = self._decide(event, replace(situation, facts=rights))
                if verdict.decision is Decision.DROPPED:
                    return situation, verdict
        return None

    def _decide(self, event: Event, situation: Situation) -> tuple[Situation, Verdict]:
        """Nearly every allowed event needs our own login. It never changes, so it is not worth starting again for."""
        try:
            return situation, decide(event, self.router.policy, situation)
        except FactNeeded as need:
            if (key := need.fact.key) not in self._own_logins:
                raise
            return self._decide(event, replace(situation, facts={**situation.facts, key: self._own_logins[key]}))

    def record_error(
        self, db: Session, lease: Lease[StoredEvent], error: Exception, facts: Facts | None = None
    ) -> None:
        stored = leases.hold(db, lease)
        is_lookup = isinstance(error, TryLater | Revoked)
        problem = one_line(redact(str(error) if is_lookup else f"{type(error).__name__}: {error}"), 400)
        log.warning("event.not_routed", id=stored.name, attempt=stored.attempts, error=problem)
        if RETRY.apply(db, stored, error, self.router.timing) is RetryDecision.GIVE_UP:
            self.on_give_up(db, stored, problem, facts or {})
        else:
            stored.reason = EventWait.RETRY + problem

    def on_give_up(self, db: Session, stored: StoredEvent, problem: str, facts: Facts) -> None:
        events.set_aside(db, stored, problem)
        assert stored.content
        pending_stops.note_as_remark(db, stored.content, self.router.policy, facts)
        for ticket_id in pending_stops.could_have_stopped(db, stored.content, self.router.policy, facts):
            holds.begin(db, lifecycle.lock(db, ticket_id), stored)


def hold_event(db: Session, lease: Lease[StoredEvent]) -> tuple[StoredEvent, Event]:
    """Also locks the thread, so that no event is judged while triage is opening a ticket there."""
    lock_name(db, db.scalar(_THREAD, {"id": lease.id}) or "")
    stored = leases.hold(db, lease)
    assert stored.content
    return stored, stored.content
