"""What model calls cost, and whether a ticket may spend more."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters.llm.messages import Usage
from adapters.text import counted
from tickets.schema import ModelCall, Ticket
from tickets.settings import Budget


def record(
    db: Session, usage: Usage, purpose: str, *, ticket_id: int | None = None, event_id: int | None = None
) -> None:
    db.add(
        ModelCall(
            ticket_id=ticket_id,
            event_id=event_id,
            purpose=purpose,
            model=usage.model,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
        )
    )


def charge(db: Session, ticket: Ticket, usage: Usage, purpose: str) -> None:
    ticket.spent_tokens += usage.input_tokens + usage.output_tokens
    record(db, usage, purpose, ticket_id=ticket.id)


def totals(db: Session, ticket_id: int) -> dict[str, int]:
    columns = (ModelCall.input_tokens, ModelCall.output_tokens, ModelCall.cached_tokens)
    sums = select(func.count(), *(func.sum(column) for column in columns)).where(ModelCall.ticket_id == ticket_id)
    names = ("calls", *(column.key for column in columns))
    return {name: int(value or 0) for name, value in zip(names, db.execute(sums).one(), strict=True)}


def exhausted(ticket: Ticket, budget: Budget) -> str | None:
    """The cap that has been reached, if any."""
    if ticket.spent_steps >= budget.steps:
        return counted(budget.steps, "step")
    if ticket.spent_tokens >= budget.tokens:
        return counted(budget.tokens, "token")
    if ticket.spent_seconds >= budget.minutes * 60:
        return f"{budget.minutes:g} minutes"
    return None
