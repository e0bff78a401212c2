"""What a sub-agent commits."""

from collections.abc import Callable, Collection, Sequence

from sqlalchemy.orm import Session

from adapters.llm.messages import Completion, Input, Message, Usage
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
from worker.journal.base import Journal, StepState, TurnClock, note
from worker.tools.base import Task


def create_task_runs(
    db: Session, clock: TurnClock, lead_run: int, tasks: Sequence[Task], kept: Collection[str]
) -> dict[str, Run]:
    """The runs of the lead's open call. After a crash, these are the same ones. Those named in `kept` exist already."""
    ticket = leases.hold(db, clock.lease)
    call = transcript.length(db, lead_run)  # nothing is added until the call has its result
    latest, runs = latest_task_runs(db, ticket.id), {}
    if not any(run.call == call for run in latest.values()):
        audit.record(db, ticket, audit.WORKER, "tasks.delegated", tasks=", ".join(task.name for task in tasks))
        outbox.show_status(db, ticket)
    for task in tasks:
        run = latest.get(task.name)
        if run is None or not (run.call == call or task.name in kept):
            if run and run.end is None:
                run.end, run.result = TaskEnd.UNFINISHED, "A new task took its name."
            db.add(run := Run(ticket_id=ticket.id, role=transcript.TASK, name=task.name))
        run.call, run.task, runs[task.name] = call, as_stored(task), run
    db.flush()
    return runs


def latest_task_runs(db: Session, ticket_id: int) -> dict[str, Run]:
    return {run.name: run for run in transcript.task_runs(db, ticket_id) if run.name}


def as_stored(task: Task) -> str:
    return task.model_copy(update={"task": redact(task.task)}).model_dump_json()


class SubagentJournal(Journal):
    def __init__(self, clock: TurnClock, run_id: int, notice: Callable[[Run, Sequence[Message]], str | None]) -> None:
        """`notice` gives what the run is to be told before a step, and records that on the run."""
        super().__init__(clock, run_id)
        self._notice = notice

    def save_task(self, db: Session, text: str, news: str | None) -> None:
        """`news` is for one that has its task already."""
        self._hold(db)
        if not transcript.length(db, self.run_id):
            transcript.append(db, self.run_id, Input(text=redact(text)))
        elif news:
            transcript.append(db, self.run_id, note(news))

    def begin_step(self, db: Session, history: History, goal: Goal) -> StepState:
        ticket, found = self._hold(db), self._step_row(db)
        cap, hold = self._limits(db, ticket, found.mandate)
        goal = goal if goal.messages else Goal({1: transcript.messages(db, self.run_id, limit=1)[0].text})
        new_messages = transcript.messages(db, self.run_id, skip=history.length)
        if not (cap or hold):
            ticket.spent_steps += 1  # in advance, or tasks side by side would each take the last one
            if notice := self._notice(found.run, [*history.lately, *new_messages]):
                new_messages.append(note(notice))
                transcript.append(db, self.run_id, new_messages[-1])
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
