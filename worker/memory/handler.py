"""Learns from tickets that are done, for a consumer. It never changes a ticket's state or spends its budget."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import structlog
from sqlalchemy.orm import Session

from adapters.llm import meter
from adapters.llm.messages import Message, ModelFailure, Overflow, Reply, Usage
from adapters.llm.meter import Meter
from adapters.text import one_line
from tickets.budgets import daily, usage
from tickets.core import audit, lifecycle
from tickets.db.ledger import Refusal, Work
from tickets.memory import extractions, facts, namespaces
from tickets.memory.facts import ProposedFact
from tickets.memory.tables import Extraction
from tickets.models.tables import Summary, Ticket
from tickets.queue import leases, model_outages
from tickets.queue.leases import Lease
from tickets.queue.retries import RetryDecision, RetryPolicy
from tickets.runs import goals, transcript
from tickets.runs.goals import Goal
from worker.context.window import Window
from worker.dependencies import WorkerDeps
from worker.memory import extraction, recall

log = structlog.get_logger()

LEARNING_SLOTS = 2
_FEWEST_STEPS = 3
_MAX_TOKENS, _FEWEST_TOKENS = 32_000, 2_000


class _Unreadable(Exception):
    pass


# An unreadable answer has been paid for.
RETRY = RetryPolicy(attempts=8, attempts_for={_Unreadable: 2})


@dataclass(frozen=True)
class _NewSteps:
    """The part of a ticket's transcript that has not been learned from."""

    ticket: Ticket
    goal: Goal
    steps: list[Message]
    summaries: list[Summary]
    end: int
    is_worth_a_call: bool
    environment: str | None  # none unless all the steps were taken in one


@dataclass
class LearningHandler:
    deps: WorkerDeps
    terminal_only: bool = False
    work: Work = Work.LEARNING

    def claim(self, db: Session, limit: int) -> list[Lease[Extraction]]:
        claimed = extractions.claim(db, limit, self.deps.timing.lease_seconds, terminal_only=self.terminal_only)
        if self.terminal_only:
            return claimed
        return [each for each in claimed if not model_outages.holds_back(db, db.get_one(Extraction, each.id), "learn")]

    async def handle(self, lease: Lease[Extraction]) -> None:
        ledger = self.deps.ledger
        if lease.attempt > RETRY.attempts:
            await ledger.write(self.record_error, lease, RuntimeError("its process died each time"))
            return
        new = await ledger.read(_new_steps, lease.id)
        if not new.is_worth_a_call:
            await ledger.write(_pass_over, lease, new.end)
            return
        if hold := await ledger.read(daily.spent_for_ticket, self.deps.live_config, new.ticket):
            await ledger.write(_put_off, lease, hold.until)
            return

        async def record(used: Usage, purpose: str) -> None:
            if purpose != meter.CUT_OFF or not await ledger.read(model_outages.is_down, Extraction):
                await ledger.write(usage.record, used, purpose, ticket_id=new.ticket.id)

        meter.current.set(Meter(record, lease.is_rescue))
        try:
            await self._learn(lease, new)
        except (ModelFailure, _Unreadable) as error:
            log.warning("learning.failed", ticket=new.ticket.name, error=error)
            await model_outages.examine(error, lease.attempt, RETRY.attempts)
            await ledger.write(self.record_error, lease, error)

    def record_error(self, db: Session, lease: Lease[Extraction], error: Exception) -> None:
        ticket, extraction = _hold(db, lease)
        retry = replace(RETRY, waits_for_model=not self.terminal_only)
        if retry.apply(db, extraction, error, self.deps.timing) is RetryDecision.GIVE_UP:
            self.on_give_up(db, ticket, extraction, error)

    def on_give_up(self, db: Session, ticket: Ticket, extraction: Extraction, error: Exception) -> None:
        audit.record(db, ticket, audit.WORKER, "learning.abandoned", error=one_line(str(error), 300))
        extractions.finish(db, ticket, extraction, transcript.length(db, transcript.lead_run(db, ticket.id)))

    async def _learn(self, lease: Lease[Extraction], new: _NewSteps) -> None:
        deps, ticket = self.deps, new.ticket
        query = recall.query_of(new.goal)
        ranked = await recall.most_useful(deps, ticket, query, await recall.readable(deps, ticket, new.environment))
        window = Window(min(deps.models.summary.window, _MAX_TOKENS))
        while True:
            known = recall.within(ranked, window.share(10))
            asked = extraction.question(window, new.steps, new.summaries, known)
            try:
                completion = await deps.models.summary.complete(extraction.INSTRUCTIONS, [asked], [])
                break
            except Overflow:
                window = Window(window.tokens // 2)
                if window.tokens < _FEWEST_TOKENS:
                    raise
        claims = extraction.claims_in(completion.reply.text, known, new.environment)
        if claims is None:
            await deps.ledger.write(usage.record, completion.usage, "learn", ticket_id=ticket.id)
            raise _Unreadable("the model did not answer with the JSON that it was asked for")
        await deps.ledger.write(self._save_extraction, lease, new.end, claims, completion.usage)

    def _save_extraction(
        self, db: Session, lease: Lease[Extraction], end: int, claims: list[ProposedFact], used: Usage
    ) -> None:
        ticket, extraction = _hold(db, lease)
        usage.record(db, used, "learn", ticket_id=ticket.id)
        if not self.terminal_only:
            model_outages.end(db, "learn")
        for claim in claims:
            with suppress(Refusal):
                facts.add(db, ticket, claim, self.deps.config.memory.caps)
        extraction.learned_through = end
        extractions.finish(db, ticket, extraction, end)


def _new_steps(db: Session, extraction_id: int) -> _NewSteps:
    extraction = db.get_one(Extraction, extraction_id)
    ticket, run = db.get_one(Ticket, extraction.ticket_id), transcript.lead_run(db, extraction.ticket_id)
    steps = transcript.messages(db, run, skip=extraction.learned_through)
    summaries = [each for each in transcript.summaries(db, run) if each.first > extraction.learned_through]
    try:
        namespaces.to_write(db, ticket)
        is_worth_a_call = sum(isinstance(step, Reply) for step in steps) >= _FEWEST_STEPS
    except Refusal:
        is_worth_a_call = False
    end = extraction.learned_through + len(steps)
    elsewhere = steps[: max((extraction.environment_since or 0) - extraction.learned_through, 0)]
    environment = None if any(isinstance(step, Reply) for step in elsewhere) else extraction.environment
    return _NewSteps(ticket, goals.of_ticket(db, ticket.id), steps, summaries, end, is_worth_a_call, environment)


def _put_off(db: Session, lease: Lease[Extraction], until: datetime) -> None:
    _, extraction = _hold(db, lease)
    leases.finish(extraction)
    extraction.due_at = until


def _pass_over(db: Session, lease: Lease[Extraction], end: int) -> None:
    """The steps stay unlearned, so that a conversation of short turns adds up."""
    extractions.finish(db, *_hold(db, lease), end)


def _hold(db: Session, lease: Lease[Extraction]) -> tuple[Ticket, Extraction]:
    ticket = lifecycle.lock(db, db.get_one(Extraction, lease.id).ticket_id)
    return ticket, leases.hold(db, lease)
