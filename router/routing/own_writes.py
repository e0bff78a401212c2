"""Whether an event is the echo of a write in the outbox. Under a personal token, its sender does not say.

A row is committed as `sending` before anything leaves, so no echo can come too early for this.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from router.github.marker import checksum, unmarked
from rules.events import Event, Form
from rules.facts import Facts, OwnLogin, known
from rules.sources import GITHUB
from tickets.delivery import write_permissions
from tickets.models.records import ChangeContent, DeployContent
from tickets.models.repo_writes import AddLabels, Review
from tickets.models.states import WriteState
from tickets.models.tables import Gate, Outgoing, StoredEvent, Subscription

# Between our clock and GitHub's. Too long, and what the owner does just after us is taken for ours.
_SKEW = timedelta(seconds=60)
_MAY_HAVE_ARRIVED = (WriteState.SENDING, WriteState.SENT, WriteState.UNKNOWN, WriteState.FAILED)
# What a gate's write makes GitHub announce. A merge closes the issues that it fixes, too.
_CAUSES = {
    "pull_request.opened": ("pull_request",),
    "pull_request.synchronize": ("push",),
    "pull_request.ready_for_review": ("ready_mark",),
    "pull_request.review_requested": ("pull_request", "push", "ready_mark"),  # of code owners
    "pull_request.closed": ("merge",),
    "issues.closed": ("merge",),
}


def cause_of(db: Session, event: Event) -> str:
    """The kind of write, or "" if a person did it."""
    if event.kind in _CAUSES:
        rows = (row for row, gate in _gated(db, event) if _fits_gate(row, gate, event))
    elif event.kind == "issues.opened":
        rows = (row for row in _sent_to(db, event.place.audience) if _opened(row, event))
    elif event.form in (Form.MESSAGE, Form.EDIT):
        rows = (row for row in _sent_to(db, event.thread) if _posted(row, event))
    else:
        return ""
    return next((row.kind for row in rows), "")


def was_under_way(row: Outgoing, moment: datetime) -> bool:
    """Each attempt moves `due_at` to when it must have landed."""
    return row.created_at - _SKEW <= moment <= row.due_at + _SKEW


def _sent_to(db: Session, destination: str) -> Sequence[Outgoing]:
    rows = select(Outgoing).where(Outgoing.destination == destination, Outgoing.state.in_(_MAY_HAVE_ARRIVED))
    return db.scalars(rows).all()


def _posted(row: Outgoing, event: Event) -> bool:
    """By its id, whatever has been made of its text. Until that is known, by its words."""
    if row.receipt and event.key.rpartition(":")[2] in (row.receipt.ref, *row.receipt.earlier):
        return True
    if row.receipt and isinstance(row.write, Review):  # GitHub's answer to a review does not list its comments
        return row.receipt.ref == event.in_review
    return row.receipt is None and _reads_as(row, event.text)


def _opened(row: Outgoing, event: Event) -> bool:
    if row.receipt:
        return row.receipt.ref == event.thread
    return event.subject is not None and _reads_as(row, event.subject.body)


def _reads_as(row: Outgoing, text: str) -> bool:
    return row.state is WriteState.SENDING and bool(row.text) and checksum(row.text or "") == checksum(unmarked(text))


def _gated(db: Session, event: Event) -> list[tuple[Outgoing, Gate]]:
    """A ticket follows its new pull request only once that write's receipt is in."""
    following = select(Subscription.ticket_id).where(Subscription.thread == event.thread)
    rows = (
        select(Outgoing, Gate)
        .join(Gate, Gate.id == Outgoing.gate_id)
        .where(Outgoing.kind.in_(_CAUSES[event.kind]), Outgoing.state.in_(_MAY_HAVE_ARRIVED))
        .where(or_(Outgoing.ticket_id.in_(following), Outgoing.state == WriteState.SENDING))
    )
    return [(row, gate) for row, gate in db.execute(rows)]


def _fits_gate(row: Outgoing, gate: Gate, event: Event) -> bool:
    content, number = gate.content, event.subject.number if event.subject else None
    if isinstance(content, ChangeContent):
        if event.form is Form.PULL_PUSHED:
            return content.commit == event.head
        is_that_pull = content.commit == event.head or (row.receipt is not None and row.receipt.ref == str(number))
        # A pull request is opened only once, so no clock need agree.
        is_its_opening = event.form is Form.MESSAGE and row.receipt is not None and row.receipt.ref == str(number)
        return is_its_opening or (is_that_pull and was_under_way(row, event.occurred_at))
    if not isinstance(content, DeployContent) or row.state is WriteState.FAILED or event.form is Form.PULL_CLOSED:
        return False
    is_that_pull = content.pull == number or event.kind == "issues.closed"
    return is_that_pull and content.repo.lower() == (event.repo or "").lower() and was_under_way(row, event.occurred_at)


def with_own_labels(db: Session, event: Event, facts: Facts) -> Event:
    """Labels and assignments carry no marker, so only the outbox tells ours from people's."""
    if event.source != GITHUB or event.subject is None:
        return event
    rows = write_permissions.made_in(db, event.thread, "labelling") if event.subject.labels or event.label else ()
    ours = sorted({label for row in rows for label in _labels_of(row)})
    if event.form is Form.LABEL:
        causes = [row for row in rows if (event.label or "").lower() in _labels_of(row)]
    else:
        # One that was withdrawn counts too: GitHub may have taken some of its people.
        is_assignment = event.kind.endswith(".assigned")
        causes = write_permissions.made_in(db, event.thread, "assignment", tuple(WriteState)) if is_assignment else []
    # With a personal token, the same account does these by hand at other times. The first is ours by any clock.
    may_be_ours = any(was_under_way(row, event.occurred_at) or _is_first(db, event) for row in causes)
    is_echo = may_be_ours and known(facts, OwnLogin(GITHUB)).lower() == event.sender.login.lower()
    return event.model_copy(update={"own_labels": tuple(ours), "is_echo": is_echo}) if ours or is_echo else event


def _is_first(db: Session, event: Event) -> bool:
    return (db.scalar(select(func.count()).where(StoredEvent.key == event.key)) or 0) <= 1


def _labels_of(row: Outgoing) -> list[str]:
    return [label.lower() for label in row.write.labels] if isinstance(row.write, AddLabels) else []
