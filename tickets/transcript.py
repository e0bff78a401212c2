"""The append-only steps of a run, and their summaries. Every prompt is derived from them."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters.llm.messages import Message, Reply, ToolCall, ToolResult
from tickets.schema import Run, Step, Summary

LEAD, TASK = "lead", "task"


def lead_run(db: Session, ticket_id: int) -> int:
    return db.scalars(select(Run.id).where(Run.ticket_id == ticket_id, Run.role == LEAD)).one()


def task_runs(db: Session, ticket_id: int) -> Sequence[Run]:
    return db.scalars(select(Run).where(Run.ticket_id == ticket_id, Run.role == TASK).order_by(Run.id)).all()


def length(db: Session, run_id: int) -> int:
    return db.scalar(select(func.max(Step.seq)).where(Step.run_id == run_id)) or 0


def append(db: Session, run_id: int, *messages: Message) -> range:
    """Returns their numbers."""
    first = length(db, run_id) + 1
    db.add_all(Step(run_id=run_id, seq=seq, message=message) for seq, message in enumerate(messages, first))
    return range(first, first + len(messages))


def messages(db: Session, run_id: int, *, skip: int = 0, limit: int | None = None) -> list[Message]:
    steps = select(Step.message).where(Step.run_id == run_id, Step.seq > skip)
    return list(db.scalars(steps.order_by(Step.seq).limit(limit)))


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
