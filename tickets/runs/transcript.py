"""The append-only steps of a run, and their summaries. Every prompt is derived from them."""

from collections.abc import Sequence

from sqlalchemy import Text, bindparam, cast, func, insert, select, update
from sqlalchemy.orm import Session

from adapters.llm.messages import Message, Reply, ToolCall, ToolResult
from tickets.models.tables import Base, Run, Step, Summary

LEAD, TASK = "lead", "task"

# Every step runs these, and building a statement costs more than running it.
_AFTER = select(Step.message).where(Step.run_id == bindparam("run"), Step.seq > bindparam("skip")).order_by(Step.seq)
# Of the tables and not the classes, whose statements the ORM would copy and hash at each use.
_STEPS, _RUNS = Base.metadata.tables["steps"], Base.metadata.tables["runs"]
_NEXT = select(func.coalesce(func.max(_STEPS.c.seq), 0) + 1).where(_STEPS.c.run_id == bindparam("run"))
_APPEND = insert(_STEPS).values(run_id=bindparam("run"), seq=_NEXT.scalar_subquery()).returning(_STEPS.c.seq)
# As text, because PostgreSQL's JSON operators fail on a document that holds a NUL anywhere.
IS_REPLY = cast(Step.message, Text).contains('"role": "assistant"')
_COUNT = update(_RUNS).where(_RUNS.c.id == bindparam("run")).values(spent_steps=_RUNS.c.spent_steps + 1)


def lead_run(db: Session, ticket_id: int) -> int:
    return db.scalars(select(Run.id).where(Run.ticket_id == ticket_id, Run.role == LEAD)).one()


def task_runs(db: Session, ticket_id: int) -> Sequence[Run]:
    return db.scalars(select(Run).where(Run.ticket_id == ticket_id, Run.role == TASK).order_by(Run.id)).all()


def length(db: Session, run_id: int) -> int:
    return db.scalar(select(func.max(Step.seq)).where(Step.run_id == run_id)) or 0


def last_reply(db: Session, run_id: int) -> int:
    """The number of the model's newest step, or 0."""
    replies = select(Step.seq).where(Step.run_id == run_id, IS_REPLY)
    return db.scalar(replies.order_by(Step.seq.desc()).limit(1)) or 0


def append(db: Session, run_id: int, *messages: Message) -> list[int]:
    """Returns their numbers."""
    return [db.execute(_APPEND, {"run": run_id, "message": message}).scalar_one() for message in messages]


def count_step(db: Session, run_id: int) -> None:
    """A run that the session has already loaded does not show it."""
    db.execute(_COUNT, {"run": run_id})


def messages(db: Session, run_id: int, *, skip: int = 0, limit: int | None = None) -> list[Message]:
    return list(db.scalars(_AFTER if limit is None else _AFTER.limit(limit), {"run": run_id, "skip": skip}))


def summaries(db: Session, run_id: int) -> list[Summary]:
    return list(db.scalars(select(Summary).where(Summary.run_id == run_id).order_by(Summary.last)))


def unanswered(history: Sequence[Message]) -> list[ToolCall]:
    """The calls of the last reply that have no result yet."""
    answered = set()
    for message in reversed(history):
        if isinstance(message, ToolResult):
            answered.add(message.call_id)
        elif isinstance(message, Reply):
            return [call for call in message.calls if call.id not in answered]
    return []
