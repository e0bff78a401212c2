"""What comes of a tool call."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.llm.messages import Image
from tickets.core import lifecycle
from tickets.models.tables import Ticket

Effect = Callable[[Session, Ticket], None]


def mark_ticket(db: Session, ticket_id: int, effect: Effect) -> None:
    """For what only restricts a ticket. It needs no lease, because it must hold even if the turn is lost."""
    effect(db, lifecycle.lock(db, ticket_id))


@dataclass(frozen=True)
class Outcome:
    text: str  # of any length: what does not fit goes to a file
    failed: bool = False
    # Commits together with the result. If it raises Refusal, that becomes the result and the turn goes on.
    effect: Effect | None = None
    ends_turn: bool = False
    images: tuple[Image, ...] = ()
