"""What one run commits to the ledger. Each method is one transaction, fenced by the turn's lease."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from adapters.availability import AVAILABILITY
from adapters.llm.messages import Completion, Image, Input, Message, Reply, ToolCall, ToolResult, Usage
from adapters.redaction import redact, redact_known
from adapters.text import storable
from tickets.budgets import daily, usage
from tickets.budgets.daily import SpentBudget
from tickets.core import audit
from tickets.db.live_config import LiveConfig
from tickets.models.tables import Mandate, Run, Summary, Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease, LeaseLost
from tickets.runs import images, transcript, turns
from tickets.runs.goals import Goal
from tickets.runs.turns import StepRow
from worker.context.history import History
from worker.tools.outcome import Outcome

NOT_RUN = "Not run, because the turn ended first."
INTERRUPTED = "Interrupted, perhaps partway. It was not run again: check what it did before you repeat it."
_RESUMABLE = ("delegate", "propose_change")  # long, and with no effect that a second run would double


class CapReached(Exception):
    """The ticket's, or one that it shares, so every run stops where it is, and can carry on later."""


@dataclass(frozen=True)
class StepState:
    """Where a run stands before a step."""

    ticket: Ticket
    run: Run
    mandate: Mandate
    goal: Goal
    may_edit: bool
    cap: str | None  # of the ticket
    hold: SpentBudget | None  # by a daily budget that it shares
    new_messages: list[Message]
    open_calls: list[ToolCall] = field(default_factory=list)  # to be carried on with, before the model is asked
    has_files: bool = False  # to be unpacked
    is_exposed: bool = False  # it has read something private, and its own thread has become public

    @property
    def seconds_left(self) -> float:
        return self.mandate.budget.minutes * 60 - self.ticket.spent_seconds


@dataclass
class TurnClock:
    """What a turn's runs share, so that time which they spend side by side is charged once."""

    lease: Lease[Ticket]
    live_config: LiveConfig
    charged_until: float = field(default_factory=AVAILABILITY.tick)

    def leave_uncharged(self, seconds: float) -> None:
        self.charged_until = min(self.charged_until + seconds, AVAILABILITY.tick())


class Journal(ABC):
    def __init__(self, clock: TurnClock, run_id: int) -> None:
        self.clock = clock
        self.run_id = run_id

    @abstractmethod
    def begin_step(self, db: Session, history: History, goal: Goal) -> StepState: ...

    @abstractmethod
    def _count(self, db: Session, ticket: Ticket, used: Usage) -> None:
        """Charges one of the run's own model calls."""

    def open_run(self, db: Session) -> History:
        """Gives every call that a crash or a stop left open its result, except one that can carry on."""
        self._hold(db)
        history = History(transcript.summaries(db, self.run_id), [], self._run(db).window)
        history.recent = transcript.messages(db, self.run_id, skip=history.summarised)
        left_open = transcript.unanswered(history.recent)
        carries_on = bool(left_open) and left_open[0].name in _RESUMABLE and self._run(db).role == transcript.LEAD
        if left_open and not carries_on:
            results = [result_of(call, NOT_RUN if n else INTERRUPTED, True) for n, call in enumerate(left_open)]
            transcript.append(db, self.run_id, *results)
            history.recent += results
        return history

    def save_reply(self, db: Session, completion: Completion, correction: str | None = None) -> None:
        # The model's server knows its own key, and could repeat it.
        reply = Reply.model_validate_json(redact_known(completion.reply.model_dump_json()))
        ticket = self._charge(db)
        if completion.missed_images:
            turns.tell_of_missed_images(db, ticket, self.run_id, completion)
        with db.no_autoflush:  # or the ticket's row would be written twice
            self._count(db, ticket, completion.usage)
            transcript.count_step(db, self.run_id)
            transcript.append(db, self.run_id, reply, *([note(correction)] if correction else []))

    def save_result(
        self, db: Session, call: ToolCall, outcome: Outcome, then: Callable[[Session, Ticket], StepState] | None = None
    ) -> StepState | None:
        """`then` begins the next step in the same transaction."""
        ticket = self._charge(db)
        ticket.attempts = 1  # a finished step is progress, so earlier failures no longer count
        if outcome.effect:
            outcome.effect(db, ticket)
        images.store(db, ticket, outcome.images)
        transcript.append(db, self.run_id, result_of(call, outcome.text, outcome.failed, outcome.images))
        with suppress(LeaseLost):  # a pause keeps the next step from beginning, and must not cost this one's result
            return then(db, ticket) if then else None
        return None

    def save_summary(self, db: Session, summary: Summary, used: Usage | None) -> Summary:
        self.save_usage(db, used, "summary")
        summary.run_id, summary.text = self.run_id, redact(summary.text)
        return db.merge(summary)

    def save_usage(self, db: Session, used: Usage | None, purpose: str) -> None:
        """For calls about the run, which spend the ticket's tokens but none of its steps."""
        ticket = self._charge(db)
        if used:
            usage.charge(db, ticket, used, purpose)

    def may_spend(self, db: Session) -> bool:
        return daily.may_spend(db, self.clock.live_config, self.clock.lease.id)

    def save_window(self, db: Session, tokens: int) -> None:
        audit.record(db, self._hold(db), audit.WORKER, "window.narrowed", tokens=tokens)
        self._run(db).window = tokens

    def _step_row(self, db: Session) -> StepRow:
        found = turns.step_row(db, self.run_id)
        if found.is_paused:
            raise LeaseLost("paused")
        return found

    def _limits(self, db: Session, ticket: Ticket, mandate: Mandate) -> tuple[str | None, SpentBudget | None]:
        return usage.exhausted(ticket, mandate.budget), daily.spent_for_ticket(db, self.clock.live_config, ticket)

    def _run(self, db: Session) -> Run:
        return db.get_one(Run, self.run_id)

    def _charge(self, db: Session) -> Ticket:
        ticket, now = self._hold(db), AVAILABILITY.tick()
        ticket.spent_seconds += now - self.clock.charged_until
        self.clock.charged_until = now
        return ticket

    def _hold(self, db: Session) -> Ticket:
        return leases.hold(db, self.clock.lease)


def note(text: str) -> Input:
    return Input(text=f"[signalbox] {redact(text)}")


def result_of(call: ToolCall, text: str, failed: bool, shown: tuple[Image, ...] = ()) -> ToolResult:
    return ToolResult(call_id=call.id, name=call.name, text=storable(redact(text)), failed=failed, images=shown)
