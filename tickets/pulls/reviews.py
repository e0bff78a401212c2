"""Which head a worker has read, and keeping its review from saying what has been said."""

from sqlalchemy import ForeignKey, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from rules.events import Form
from rules.policy import Policy
from tickets.core import audit
from tickets.db.database import lock_name
from tickets.db.ledger import Refusal
from tickets.delivery import write_permissions
from tickets.models.columns import RowId
from tickets.models.repo_writes import LineComment, Review
from tickets.models.settings import Timing
from tickets.models.states import UNSENT, JobKind, WriteState
from tickets.models.tables import Base, InboxMessage, StoredEvent, Ticket
from tickets.queue import jobs
from tickets.queue.rpc_requests import Comparison

# These say only that a pull request is there. Any other request is somebody's wish, even for a head that was reviewed.
_UNASKED = {f"pull_request.{action}" for action in ("opened", "reopened", "synchronize", "ready_for_review")}


class DiffRead(Base):
    __tablename__ = "diffs_read"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), primary_key=True)
    pull: Mapped[int] = mapped_column(primary_key=True)
    woken_by: Mapped[int]  # the newest message then. After a newer one, the pull request is read afresh
    base: Mapped[str]
    head: Mapped[str]


def compared(db: Session, ticket_id: int, pull: int) -> Comparison | None:
    """What it has read since it was last woken. Every page, and the review, is of these commits."""
    row = db.get(DiffRead, (ticket_id, pull))
    return Comparison(base=row.base, head=row.head) if row and row.woken_by == _newest(db, ticket_id) else None


def note_read(db: Session, ticket: Ticket, pull: int, commits: Comparison) -> None:
    if compared(db, ticket.id, pull):
        return
    db.merge(DiffRead(ticket_id=ticket.id, pull=pull, woken_by=_newest(db, ticket.id), **commits.model_dump()))
    audit.record(db, ticket, audit.WORKER, "diff.read", pull=pull, head=commits.head)
    if pull == ticket.origin_pull and ticket.checkout and ticket.checkout.commit != commits.head:
        jobs.ask(db, ticket, JobKind.CHECKOUT)


def current_request(db: Session, ticket_id: int) -> int:
    return _newest(db, ticket_id, by_a_person=True)


def last_reviewed(db: Session, thread: str) -> str | None:
    """The head of the newest review that any ticket has made there."""
    return next((review.head for review in reversed(_made_in(db, thread))), None)


def submit(db: Session, ticket: Ticket, review: Review, policy: Policy, timing: Timing) -> None:
    """Leaves out the comments that an earlier review made. Raises Refusal."""
    thread = review.place.thread
    lock_name(db, f"review:{thread}")  # two tickets may be on one pull request
    own = [
        each
        for each in write_permissions.under_way(db, ticket)
        if isinstance(each, Review) and each.place == review.place
    ]
    earlier = [*own, *_made_in(db, thread)]
    is_answered = any((each.head, each.request) == (review.head, review.request) for each in own)
    if is_answered or (_is_unasked(db, ticket) and any(each.head == review.head for each in earlier)):
        raise Refusal(f"{review.head[:12]} has its review already. Call stay_silent, unless you owe an answer.")
    said = {_gist(comment) for each in earlier for comment in each.comments}
    fresh = {
        part: tuple(comment for comment in getattr(review, part) if _gist(comment) not in said)
        for part in ("inline", "outside_diff")
    }
    if not any(fresh.values()) and any(each.summary == review.summary for each in earlier):
        raise Refusal("An earlier review says all of this. Say only what is new, or call stay_silent.")
    write_permissions.request(db, ticket, review.model_copy(update=fresh), policy, timing)


def _made_in(db: Session, thread: str) -> list[Review]:
    rows = write_permissions.made_in(db, thread, "review", (*UNSENT, WriteState.SENT))
    return [row.write for row in rows if isinstance(row.write, Review)]


def _gist(comment: LineComment) -> tuple[str, str, str | None]:
    """Without its lines, which move as the branch does."""
    return comment.path, " ".join(comment.body.lower().split()), comment.suggestion


def _is_unasked(db: Session, ticket: Ticket) -> bool:
    event_id = db.get_one(InboxMessage, (ticket.id, current_request(db, ticket.id))).event_id
    stored = db.get(StoredEvent, event_id) if event_id else None
    return bool(stored and (stored.kind in _UNASKED or (stored.content and stored.content.form is Form.DUE)))


def _newest(db: Session, ticket_id: int, *, by_a_person: bool = False) -> int:
    woke = (InboxMessage.ticket_id == ticket_id) & InboxMessage.is_read & InboxMessage.wakes
    return db.scalar(select(func.max(InboxMessage.seq)).where(woke & InboxMessage.amends if by_a_person else woke)) or 0
