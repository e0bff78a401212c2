"""The append-only steps of a run, from which every prompt is derived."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters.llm.messages import Message, Reply, ToolCall, ToolResult
from tickets.schema import Run, Step

LEAD = "lead"


def lead_run(db: Session, ticket_id: int) -> int:
    return db.scalars(select(Run.id).where(Run.ticket_id == ticket_id, Run.role == LEAD)).one()


def append(db: Session, run_id: int, *messages: Message) -> None:
    last = db.scalar(select(func.max(Step.seq)).where(Step.run_id == run_id)) or 0
    db.add_all(Step(run_id=run_id, seq=last + n, message=message) for n, message in enumerate(messages, 1))


def messages(db: Session, run_id: int, *, skip: int = 0) -> list[Message]:
    return list(db.scalars(select(Step.message).where(Step.run_id == run_id, Step.seq > skip).order_by(Step.seq)))


def unanswered(history: list[Message]) -> list[ToolCall]:
    """The calls of the last reply that have no result yet."""
    answered = set()
    for message in reversed(history):
        if isinstance(message, ToolResult):
            answered.add(message.call_id)
        elif isinstance(message, Reply):
            return [call for call in message.calls if call.id not in answered]
    return []
