"""What follows when a review, a label, an assignment or a new issue has arrived, or will not."""

from sqlalchemy.orm import Session

from rules.events import GITHUB
from tickets.core import audit, lifecycle, mandates
from tickets.delivery import outbox
from tickets.models.repo_writes import CreateIssue, RepoWrite, Review
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.models.writes import Receipt
from tickets.runs import inbox


def record_made(db: Session, ticket: Ticket, write: RepoWrite, receipt: Receipt) -> None:
    what = None if isinstance(write, Review | CreateIssue) else write.words
    audit.record(db, ticket, audit.ROUTER, f"{write.kind}.sent", where=write.place.thread, ref=receipt.ref, what=what)
    if isinstance(write, CreateIssue):
        news = f"Opened {receipt.ref.removeprefix(f'{GITHUB}:')}."
        inbox.note(db, ticket, news, wakes=False)
        if not mandates.governing(db, ticket.id).is_quiet:
            outbox.notify(db, ticket, news)


def give_up(db: Session, ticket: Ticket, row: Outgoing, why: str, *, can_be_mended: bool) -> None:
    """Withdrawn and not failed, so that no resume sends it."""
    assert isinstance(row.write, RepoWrite)
    outbox.close(db, row, WriteState.WITHDRAWN, why)
    audit.record(db, ticket, audit.ROUTER, "write.withdrawn", kind=row.kind, why=why)
    then = " Read its diff again, and review that." if can_be_mended and isinstance(row.write, Review) else ""
    inbox.note(db, ticket, f"Your {row.write.noun} did not go through: {why}.{then}", wakes=can_be_mended)
    lifecycle.settle(db, ticket)
