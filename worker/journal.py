"""What one turn commits to the ledger. Each method is one transaction, fenced by the turn's lease."""

import time
from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.llm.messages import Completion, Input, Message, Reply, ToolCall, ToolResult
from adapters.redaction import redact, redact_known
from adapters.text import storable
from tickets import audit, gates, inbox, leases, mandates, outbox, snapshots, speech, transcript, turns, usage
from tickets.leases import Lease
from tickets.schema import Mandate, Ticket
from tickets.settings import Timing
from tickets.snapshots import Edits
from tickets.states import Parked
from worker.tools.base import Outcome

# Past either of these the work counts as long, and gets a status message.
_LONG_STEPS, _LONG_SECONDS = 12, 60

_INTERRUPTED = "Interrupted, perhaps partway. It was not run again: check what it did before you repeat it."
_NOT_RUN = "Not run, because the turn ended first."


@dataclass(frozen=True)
class Standing:
    """Where the ticket stands before a step."""

    ticket: Ticket
    mandate: Mandate
    may_edit: bool
    cap: str | None
    new_messages: list[Message]

    @property
    def seconds_left(self) -> float:
        return self.mandate.budget.minutes * 60 - self.ticket.spent_seconds


class Journal:
    def __init__(self, lease: Lease[Ticket]) -> None:
        self._lease = lease
        self._run_id = 0
        self._charged_until = time.monotonic()

    def begin_turn(self, db: Session) -> tuple[Ticket, list[Message]]:
        """Gives every call that a crash or a stop left open its result."""
        ticket = self._hold(db)
        self._run_id = transcript.lead_run(db, ticket.id)
        history = transcript.messages(db, self._run_id)
        left_open = transcript.unanswered(history)
        results = [_result(call, _NOT_RUN if n else _INTERRUPTED, True) for n, call in enumerate(left_open)]
        transcript.append(db, self._run_id, *results)
        return ticket, [*history, *results]

    def begin_step(self, db: Session, known_messages: int) -> Standing:
        ticket = self._hold(db)
        mandate = mandates.governing(db, ticket.id)
        cap = usage.exhausted(ticket, mandate.budget)
        if cap is None:
            turns.read_inbox(db, ticket, self._run_id)
        if not ticket.shows_status and (ticket.spent_steps >= _LONG_STEPS or ticket.spent_seconds >= _LONG_SECONDS):
            ticket.shows_status = True
            outbox.refresh_status(db, ticket)
        new_messages = transcript.messages(db, self._run_id, skip=known_messages)
        return Standing(ticket, mandate, gates.may_edit(db, mandate), cap, new_messages)

    def save_note(self, db: Session, text: str) -> None:
        ticket = self._hold(db)
        inbox.note(db, ticket, text, wakes=False)
        audit.record(db, ticket, audit.WORKER, "workspace.changed", note=text)

    def save_reply(self, db: Session, completion: Completion, nudge: str | None = None) -> None:
        ticket = self._charge(db)
        ticket.spent_steps += 1
        ticket.spent_tokens += completion.usage.input_tokens + completion.usage.output_tokens
        usage.record(db, completion.usage, "work", ticket_id=ticket.id)
        nudges = [Input(text=f"[signalbox] {nudge}")] if nudge else []
        # The model's server knows its own key, and could repeat it.
        reply = Reply.model_validate_json(redact_known(completion.reply.model_dump_json()))
        transcript.append(db, self._run_id, reply, *nudges)

    def save_result(self, db: Session, call: ToolCall, outcome: Outcome) -> None:
        ticket = self._charge(db)
        ticket.attempts = 1  # a finished step is progress, so earlier failures no longer count
        if outcome.effect:
            outcome.effect(db, ticket)
        transcript.append(db, self._run_id, _result(call, outcome.text, outcome.failed))

    def end_with_result(self, db: Session, calls: list[ToolCall], outcome: Outcome, edits: Edits | None) -> None:
        """`calls` are the one that ends the turn, and any after it."""
        self.save_result(db, calls[0], outcome)
        transcript.append(db, self._run_id, *(_result(call, _NOT_RUN, True) for call in calls[1:]))
        turns.end(db, self._keep(db, edits))

    def end_with_reply(self, db: Session, completion: Completion, edits: Edits | None, timing: Timing) -> None:
        self.save_reply(db, completion)
        ticket = self._keep(db, edits)
        audit.record(db, ticket, audit.WORKER, "reply.written")
        speech.say(db, ticket, completion.reply.text, timing)
        turns.end(db, ticket)

    def end_parked(self, db: Session, reason: Parked, detail: str, edits: Edits | None) -> None:
        self._charge(db)
        turns.park(db, self._keep(db, edits), reason, detail)

    def save_time(self, db: Session) -> None:
        self._charge(db)

    def _keep(self, db: Session, edits: Edits | None) -> Ticket:
        ticket = self._hold(db)
        if edits:
            snapshots.save(db, ticket, edits)
        return ticket

    def _charge(self, db: Session) -> Ticket:
        ticket, now = self._hold(db), time.monotonic()
        ticket.spent_seconds += now - self._charged_until
        self._charged_until = now
        return ticket

    def _hold(self, db: Session) -> Ticket:
        return leases.hold(db, self._lease)


def _result(call: ToolCall, text: str, failed: bool) -> ToolResult:
    return ToolResult(call_id=call.id, name=call.name, text=storable(redact(text)), failed=failed)
