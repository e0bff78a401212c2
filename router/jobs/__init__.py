"""What tickets ask of the router.

Each job reads the outside with no transaction open, and returns a `Finding` for the job to commit.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from tickets.models.tables import Ticket

Finding = Callable[[Session, Ticket], None]


@dataclass(frozen=True)
class NotYet:
    """The job is to be run again later."""

    progress: str
    is_patient: bool = False  # it waits for people, who may take days
    advice: str = ""  # for whoever finds the ticket parked, if the wait runs out


def nothing(db: Session, ticket: Ticket) -> None:
    """The finding of a job that events have overtaken."""
