"""Asks the model about one thread's burst of allowed messages, and carries out its choice."""

from dataclasses import dataclass

import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.llm import meter
from adapters.llm.messages import Input, Model, ModelFailure, Usage
from adapters.llm.meter import Meter
from adapters.redaction import redact
from adapters.text import one_line, storable
from router.dependencies import RouterDeps
from router.failures import ROUTER_DIED, Revoked, TryLater
from router.messages import posts
from router.routing.dispatch import RoutingContext
from router.routing.handler import hold_event
from router.routing.linking import open_tickets
from router.routing.lookups import with_facts
from router.routing.record import log_decision
from router.routing.triage_prompt import INSTRUCTIONS, Candidate, Choice, UnusableAnswer, question, read_choice
from router.routing.visibility import visible_tickets
from rules.access import Access
from rules.decisions import Decision
from rules.events import Event
from rules.facts import Facts
from rules.linked_tickets import request_grant
from rules.policy import Action
from rules.routing import all_trigger_keys, is_observed, may_steer
from rules.text.mentions import mentions
from tickets.budgets import daily, usage
from tickets.budgets.daily import SpentBudget
from tickets.core import lifecycle, mandates
from tickets.db.ledger import Work
from tickets.intake import events, verdicts
from tickets.models.states import EventWait, Parked, TicketState
from tickets.models.tables import StoredEvent, Ticket, TriageAnswer
from tickets.queue import leases, model_outages
from tickets.queue.leases import Lease
from tickets.queue.retries import RetryDecision, RetryPolicy, may_pass
from tickets.runs import inbox

log = structlog.get_logger()

MAX_BURST = 20
"""Messages: the messages of one thread that share a triage call."""
RETRY = RetryPolicy(
    attempts=9, on=lambda error: isinstance(error, TryLater | ModelFailure) and may_pass(error), otherwise=3
)
_WAITING = {
    RetryDecision.BACK_OFF: "triage will be tried again: ",
    RetryDecision.WAIT_FOR_NETWORK: "triage waits for the network: ",
    RetryDecision.WAIT_FOR_MODEL: EventWait.MODEL,
}

_DECISIONS = {
    "ignore": Decision.IGNORED,
    "answer": Decision.ANSWERED,
    "ask": Decision.ANSWERED,
    "open": Decision.OPENED,
    "attach": Decision.FORWARDED,
}


@dataclass
class TriageHandler:
    router: RouterDeps
    model: Model
    work: Work = Work.TRIAGE

    def claim(self, db: Session, limit: int) -> list[Lease[StoredEvent]]:
        seconds = self.router.timing.lease_seconds
        return [leases.take(stored, seconds) for stored in events.next_for(db, Decision.TRIAGE, limit)]

    async def handle(self, lease: Lease[StoredEvent]) -> None:
        try:
            await self._triage(lease)
        except (ModelFailure, TryLater, Revoked, UnusableAnswer) as error:
            await model_outages.examine(error, lease.attempt, RETRY.attempts)
            await self.router.ledger.write(self.record_error, lease, error)

    async def _triage(self, lease: Lease[StoredEvent]) -> None:
        router, ledger = self.router, self.router.ledger
        if lease.attempt > RETRY.attempts:
            raise TryLater(ROUTER_DIED)
        facts: dict[str, str] = {}
        burst, tickets = await with_facts(
            router, facts, lambda: ledger.write(self.gather_burst, lease, facts), tries=lease.attempt
        )
        if not burst:
            return

        async def record(used: Usage, purpose: str) -> None:
            await ledger.write(usage.record_triage, used, lease.id, burst[0].event.sender, burst[0].event.repo, purpose)

        meter.current.set(Meter(record, lease.is_rescue))
        asked = Input(text=question(burst, tickets))
        completion = await self.model.complete(INSTRUCTIONS.format(name=router.policy.name), [asked], [])
        await record(completion.usage, "triage")
        choice, chosen = read_choice(completion.reply.text, burst)
        decided = await with_facts(
            router,
            facts,
            lambda: ledger.write(self.apply_triage, lease, burst, choice, chosen, facts),
            tries=lease.attempt,
        )
        for stored in decided:
            log_decision(stored)

    def gather_burst(self, db: Session, lease: Lease[StoredEvent], facts: Facts) -> tuple[list[Candidate], list[str]]:
        first, event = hold_event(db, lease)
        if hold := daily.spent_for(db, self.router.live_config, event.sender, event.repo):
            _put_off(RoutingContext(db, self.router, first, event, facts), hold)
            return [], []
        access = Access(self.router.policy, facts, event.repo, event.sender)
        tickets = visible_tickets(db, event, access, privately=event.is_answered_privately)
        alike = [
            stored
            for stored in events.awaiting_triage(db, event.thread)
            if stored is first or not (first.handed_back or stored.handed_back or stored.observed != first.observed)
        ]
        burst = []
        for stored in alike[:MAX_BURST]:
            candidate = self._candidate(db, stored, tickets, facts)
            if candidate.grant or stored.handed_back:
                burst.append(candidate)
            else:
                events.conclude(db, stored, Decision.DROPPED, "the policy changed, and no rule allows it any more")
        lines = [posts.ticket_line(ticket, event.place) for ticket in tickets]
        if first.decision is not Decision.TRIAGE:
            return [], []
        if why := model_outages.holds_back(db, first, "triage"):
            first.reason = why
            return [], []
        return burst, lines

    def apply_triage(
        self,
        db: Session,
        lease: Lease[StoredEvent],
        burst: list[Candidate],
        choice: Choice,
        chosen: Candidate,
        facts: Facts,
    ) -> list[StoredEvent]:
        first, _ = hold_event(db, lease)
        rows = [db.get_one(StoredEvent, candidate.event_id) for candidate in burst]
        if any(row.decision is not Decision.TRIAGE for row in rows):
            leases.postpone(first, 0)  # a ticket opened meanwhile and took some of them
            return []
        stored = rows[burst.index(chosen)]
        giver = lifecycle.lock(db, first.ticket_id) if first.handed_back and first.ticket_id else None
        stored.rule = chosen.grant.rule.name if chosen.grant else stored.rule
        observed = stored.observed or is_observed(chosen.event, stored.rule, self.router.policy, events.live_since(db))
        reason = f"triage: {one_line(choice.reason or choice.action, 300)}"
        for row in rows:
            row.observed = observed
            verdicts.note_triage(db, row, _as_answer(choice, stored))
            if row is stored or choice.action in ("ignore", "answer", "ask"):
                events.conclude(db, row, _DECISIONS[choice.action], reason)
            elif observed:
                events.conclude(db, row, Decision.FORWARDED, f"would have gone to the same ticket as {stored.name}")
            else:
                events.route_again(db, row)
        if choice.action == "open":
            events.claim_triggers(db, stored.id, all_trigger_keys(chosen.event))
        if not observed:
            _carry_out(RoutingContext(db, self.router, stored, chosen.event, facts), choice, chosen, giver)
            if stored.ticket_id:
                usage.charge_triage(db, lifecycle.lock(db, stored.ticket_id), first.id)
        if giver:
            lifecycle.settle(db, giver)
        return rows

    def record_error(self, db: Session, lease: Lease[StoredEvent], error: Exception) -> None:
        stored, event = hold_event(db, lease)
        problem = one_line(redact(str(error) or type(error).__name__), 400)
        log.warning("triage.failed", id=stored.name, attempt=stored.attempts, error=problem)
        decision = RETRY.apply(db, stored, error, self.router.timing)
        if decision is RetryDecision.GIVE_UP:
            self.on_give_up(db, stored, event, problem)
        else:
            stored.reason = _WAITING[decision] + problem

    def on_give_up(self, db: Session, stored: StoredEvent, event: Event, problem: str) -> None:
        events.set_aside(db, stored, f"triage failed {stored.attempts} times: {problem}")
        if stored.handed_back and stored.ticket_id:
            detail = f"It handed a message back, and triage failed. `signalbox retry {stored.name}` tries again."
            lifecycle.park(db, lifecycle.lock(db, stored.ticket_id), Parked.STUCK, detail)
        elif not stored.observed and mentions(event.text, self.router.policy.name):
            news = f"Nothing is started, because triage failed. Ask again, or have the operator retry {stored.name}."
            RoutingContext(db, self.router, stored, event, {}).tell(news)

    def _candidate(self, db: Session, stored: StoredEvent, tickets: list[Ticket], facts: Facts) -> Candidate:
        event, policy = stored.content, self.router.policy
        assert event
        access = Access(policy, facts, event.repo, event.sender)
        grant = request_grant(event, access)
        steerable = [
            ticket.name
            for ticket in tickets
            if _is_active(ticket) and ticket.id != stored.ticket_id
            for mandate in [mandates.governing(db, ticket.id)]
            if mandate.follows and policy.is_live(mandate.rule)
            if may_steer(event, policy.rule(mandate.rule), access.within(event.repo or ticket.repo))
        ]
        opened = stored.ticket_id is not None and mandates.history(db, stored.ticket_id)[0].event_id == stored.id
        return Candidate(
            stored.id,
            event,
            grant if grant and grant.rule.action is not Action.DROP else None,
            tuple(steerable),
            _reason_to_show(db, stored),
            stored.ticket_id if opened else None,
        )


def _as_answer(choice: Choice, chosen: StoredEvent) -> TriageAnswer:
    return TriageAnswer(
        at=clock.now(),
        action=choice.action,
        reason=one_line(storable(redact(choice.reason or "")), 300),
        reply=one_line(storable(redact(choice.reply or "")), 1000) or None,
        about=chosen.id,
        handed_back=chosen.handed_back,
    )


def _reason_to_show(db: Session, stored: StoredEvent) -> str | None:
    """Triage answers in public with no gate, so it must not read what a worker with secrets wrote."""
    if stored.handed_back and stored.ticket_id and db.get_one(Ticket, stored.ticket_id).private_thread:
        return "It is not for that ticket."
    return stored.handed_back


def _is_active(ticket: Ticket) -> bool:
    return ticket.state is not TicketState.DONE and not ticket.state.is_halted


def _carry_out(context: RoutingContext, choice: Choice, chosen: Candidate, giver: Ticket | None) -> None:
    db = context.db
    if choice.action in ("answer", "ask"):
        context.say(choice.reply or "")
        context.stored.awaits_answer = choice.action == "ask"
    elif choice.action == "attach":
        ticket = lifecycle.lock(db, int((choice.ticket or "").removeprefix("T-")))
        if not _is_active(ticket):
            raise TryLater(f"{ticket.name} ended while triage was deciding")
        context.attach(ticket)
    elif choice.action == "open" and giver and chosen.opened_ticket:
        # One trigger, one ticket: it goes back to the ticket that it opened.
        inbox.note(db, giver, "Triage finds that the request is this ticket's after all. Deal with it.")
    elif choice.action == "open":
        assert chosen.grant
        if (repos := chosen.repos_chosen(choice, context.router.policy.name)) is None:
            events.conclude(db, context.stored, Decision.ANSWERED, "triage found work, but not its repository")
            context.ask_which_repo(chosen.grant)
        else:
            open_tickets(context, chosen.grant, repos)


def _put_off(context: RoutingContext, hold: SpentBudget) -> None:
    """One person's spent budget must not hold up a thread that others write in, so their message is refused."""
    db, stored = context.db, context.stored
    is_news = not stored.waits_for(EventWait.BUDGET)
    daily.raise_alarm(db, hold)
    if hold.table == "person" and not stored.handed_back:
        events.conclude(db, stored, Decision.DROPPED, f"not triaged: {hold.why}")
        news = f"Nothing is started, because {hold.why}. Ask again after {hold.renewal}."
    else:
        events.conclude(db, stored, Decision.TRIAGE, EventWait.BUDGET + hold.why)
        stored.due_at = hold.until
        news = f"This waits until {hold.renewal}, because {hold.why}."
    if is_news and not stored.observed and mentions(context.event.text, context.router.policy.name):
        context.tell(news)
