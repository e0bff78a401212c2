"""What tickets ask of the router.

Each job reads the outside with no transaction open, and returns a `JobResult` for the handler to commit.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from tickets.models.tables import Ticket

# What the job has found, as the changes to make to its ticket.
JobResult = Callable[[Session, Ticket], None]


@dataclass(frozen=True)
class Snooze:
    """The job is to be run again later."""

    progress: str
    may_take_days: bool = False  # as people and merge queues do, and checks do not
    advice: str = ""  # for whoever finds the ticket parked, if the wait runs out


def nothing(db: Session, ticket: Ticket) -> None:
    """The result of a job that events have overtaken."""
