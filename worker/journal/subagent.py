"""What a sub-agent commits."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from adapters.llm.messages import Completion, Input, Usage
from adapters.redaction import redact
from tickets.budgets import usage
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.states import TaskEnd
from tickets.models.tables import Run, Ticket
from tickets.queue import leases
from tickets.runs import transcript
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.journal.base import Journal, StepState, TurnClock


def create_task_runs(db: Session, clock: TurnClock, lead_run: int, names: Sequence[str]) -> dict[str, Run]:
    """The runs of the lead's open call. After a crash, these are the same ones."""
    ticket = leases.hold(db, clock.lease)
    call = transcript.length(db, lead_run)  # nothing is added until the call has its result
    runs = {run.name: run for run in transcript.task_runs(db, ticket.id) if run.call == call and run.name}
    if not runs:
        runs = {name: Run(ticket_id=ticket.id, role=transcript.TASK, call=call, name=name) for name in names}
        db.add_all(runs.values())
        db.flush()
        audit.record(db, ticket, audit.WORKER, "tasks.delegated", tasks=", ".join(names))
        outbox.show_status(db, ticket)
    return runs


class SubagentJournal(Journal):
    def save_task(self, db: Session, text: str) -> None:
        self._hold(db)
        if not transcript.length(db, self.run_id):
            transcript.append(db, self.run_id, Input(text=redact(text)))

    def begin_step(self, db: Session, history: History, goal: Goal) -> StepState:
        ticket, found = self._hold(db), self._step_row(db)
        cap, hold = self._limits(db, ticket, found.mandate)
        if not (cap or hold):
            ticket.spent_steps += 1  # in advance, or tasks side by side would each take the last one
        goal = goal if goal.messages else Goal({1: transcript.messages(db, self.run_id, limit=1)[0].text})
        new_messages = transcript.messages(db, self.run_id, skip=history.length)
        return StepState(ticket, found.run, found.mandate, goal, found.may_edit, cap, hold, new_messages)

    def return_step(self, db: Session) -> None:
        """For one that was counted, and that the model never answered."""
        ticket = self._hold(db)
        ticket.spent_steps = max(ticket.spent_steps - 1, 0)

    def end_task(self, db: Session, end: TaskEnd, result: str, last: Completion | None) -> Run:
        if last:
            self.save_reply(db, last)
        ticket, run = self._charge(db), self._run(db)
        run.end, run.result = end, redact(result)
        audit.record(db, ticket, audit.WORKER, f"task.{end}", task=run.name, steps=run.spent_steps)
        return run

    def _count(self, db: Session, ticket: Ticket, used: Usage) -> None:
        usage.charge(db, ticket, used, "subagent")
