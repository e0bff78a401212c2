"""What only a ticket's lead commits: reading the inbox, speaking, and ending the turn."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from adapters.llm.messages import Completion, Input, Reply, ToolCall, Usage
from tickets.budgets import usage
from tickets.budgets.daily import SpentBudget
from tickets.core import audit
from tickets.delivery import outbox, replies
from tickets.memory import extractions
from tickets.memory.tables import Fact
from tickets.models.settings import Timing
from tickets.models.states import Parked, TaskEnd
from tickets.models.tables import Ticket
from tickets.runs import goals, inbox, mounts, snapshots, transcript, turns
from tickets.runs.goals import Goal
from tickets.runs.snapshots import NewSnapshot
from worker.context.history import History
from worker.journal.base import INTERRUPTED, NOT_RUN, Journal, StepState, note, result_of
from worker.tools.outcome import Outcome

# Past either of these the work counts as long, and gets a status message.
_LONG_STEPS, _LONG_SECONDS = 12, 60
_RESUME_OR_NOT = "Call delegate with `resume` to carry them on, or stay_silent to end your turn without them."


class LeadJournal(Journal):
    def begin_step(self, db: Session, history: History, goal: Goal) -> StepState:
        return self.read_state(db, self._hold(db), history, goal)

    def read_state(self, db: Session, ticket: Ticket, history: History, goal: Goal) -> StepState:
        """Takes the held ticket, and reads its inbox if the next step can heed it."""
        found = self._step_row(db)
        run, mandate = found.run, found.mandate
        cap, hold = self._limits(db, ticket, mandate)
        new_messages = transcript.messages(db, self.run_id, skip=history.length)
        open_calls = transcript.unanswered([*history.recent, *new_messages])
        if found.has_unread and not (cap or hold or open_calls):
            new_messages += turns.read_inbox(db, ticket, run)
        if not goal.messages or any(isinstance(message, Input) for message in new_messages):
            goal = goals.of_ticket(db, ticket.id)
        if ticket.spent_steps >= _LONG_STEPS or ticket.spent_seconds >= _LONG_SECONDS:
            outbox.show_status(db, ticket)
        is_exposed = found.has_read_private and mounts.is_exposed(db, ticket)
        return StepState(
            ticket, run, mandate, goal, found.may_edit, cap, hold, new_messages, open_calls, found.has_files, is_exposed
        )

    def save_note(self, db: Session, text: str, is_of_workspace: bool = True) -> None:
        ticket = self._hold(db)
        inbox.note(db, ticket, text, wakes=False)
        if is_of_workspace:
            audit.record(db, ticket, audit.WORKER, "workspace.changed", note=text)

    def save_recall(
        self, db: Session, mandate_id: int, environment: str, facts: list[Fact], text: str | None, learn: bool
    ) -> None:
        """Starts work under a mandate or in an environment: what it is reminded of, and whether it is learned from."""
        ticket = self._hold(db)
        extraction = extractions.of(db, ticket)
        extraction.recalled_for, extraction.is_wanted = mandate_id, learn
        if extraction.environment != environment:
            extraction.environment, extraction.environment_since = environment, transcript.length(db, self.run_id)
        if text:
            extractions.note_shown(db, ticket, facts)
            transcript.append(db, self.run_id, note(text))
            audit.record(db, ticket, audit.WORKER, "facts.recalled", facts=", ".join(fact.name for fact in facts))

    def save_checks_start(self, db: Session, what: str) -> None:
        audit.record(db, self._hold(db), audit.WORKER, "checks.started", on=what)

    def require_lease(self, db: Session) -> None:
        self._hold(db)

    def save_snapshot(self, db: Session, taken: NewSnapshot) -> None:
        self._keep(db, taken)

    def adopt_workspace(self, db: Session, nonce: str, news: str | None, *, has_edits: bool) -> None:
        snapshots.adopt(db, self._hold(db), nonce, transcript.length(db, self.run_id), has_edits=has_edits)
        if news:
            self.save_note(db, news)

    def abandon_calls(self, db: Session, calls: list[ToolCall]) -> None:
        """What they worked on went with the workspace, so carrying on would report work that is not there."""
        ticket, why = self._hold(db), INTERRUPTED
        if calls[0].name == "delegate":
            why = "The workspace was lost, and with it the tasks' copies of it. Delegate them again."
            why += " If $SCRATCH/tasks has folders named unfinished-*, they hold what the tasks had done."
        for run in transcript.task_runs(db, ticket.id):
            if run.call == transcript.length(db, self.run_id):
                run.end, run.result = TaskEnd.FAILED, why
        results = (result_of(call, NOT_RUN if position else why, True) for position, call in enumerate(calls))
        transcript.append(db, self.run_id, *results)

    def save_all_clear(self, db: Session) -> None:
        self._hold(db)
        run = self._run(db)
        run.checked_at = run.spent_steps

    def save_warning(self, db: Session, kind: str, why: str, advice: str, strikes: int) -> None:
        audit.record(db, self._hold(db), audit.WORKER, f"goal.{kind}", why=why)
        run = self._run(db)
        run.checked_at, run.warned_at, run.strikes = run.spent_steps, run.spent_steps, strikes
        transcript.append(db, self.run_id, note(advice))

    def end_with_result(self, db: Session, calls: Sequence[ToolCall], outcome: Outcome, taken: NewSnapshot) -> None:
        """`calls` are the one that ends the turn, and any after it."""
        self.save_result(db, calls[0], outcome)
        transcript.append(db, self.run_id, *(result_of(call, NOT_RUN, True) for call in calls[1:]))
        turns.end(db, self._keep(db, taken))

    def question_about_paused(self, db: Session, history: History) -> str | None:
        """For a lead that is about to leave this turn's tasks paused, once for each thing that it has been told."""
        for message in reversed(history.lately):
            if not isinstance(message, Reply) and message.text.endswith(_RESUME_OR_NOT):
                return None
            if isinstance(message, Input):
                break
        began, runs = self._run(db).turn_began, transcript.task_runs(db, self.clock.lease.id)
        paused = [run.name or "" for run in runs if run.end is None and (run.call or 0) > began]
        return f"These tasks are still paused: {', '.join(paused)}. {_RESUME_OR_NOT}" if paused else None

    def save_answer(self, db: Session, completion: Completion, question: str, timing: Timing) -> None:
        """Posts a reply, and the turn goes on."""
        self.save_reply(db, completion, f"Your reply is passed on. {question}")
        _say(db, self._hold(db), completion, timing)

    def end_with_reply(self, db: Session, completion: Completion, taken: NewSnapshot, timing: Timing) -> None:
        self.save_reply(db, completion)
        ticket = self._keep(db, taken)
        _say(db, ticket, completion, timing)
        turns.end_with_words(db, ticket)

    def end_parked(self, db: Session, reason: Parked, detail: str, taken: NewSnapshot) -> None:
        self._charge(db)
        self._run(db).strikes = 0  # whoever resumes it wants it to go on
        turns.park(db, self._keep(db, taken), reason, detail)

    def end_on_hold(self, db: Session, hold: SpentBudget, taken: NewSnapshot) -> None:
        self._charge(db)
        turns.put_on_hold(db, self._keep(db, taken), hold)

    def save_time(self, db: Session) -> None:
        self._charge(db)

    def _count(self, db: Session, ticket: Ticket, used: Usage) -> None:
        ticket.spent_steps += 1
        usage.charge(db, ticket, used, "work")

    def _keep(self, db: Session, taken: NewSnapshot) -> Ticket:
        ticket = self._hold(db)
        snapshots.save(db, ticket, taken, transcript.length(db, self.run_id))
        return ticket


def _say(db: Session, ticket: Ticket, completion: Completion, timing: Timing) -> None:
    audit.record(db, ticket, audit.WORKER, "reply.written")
    replies.say(db, ticket, completion.reply.text, timing)
