"""Tells our own labels and assignments from people's. They carry no marker, so only the outbox knows them."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from router.routing.own_writes import was_under_way
from rules.events import GITHUB, Event, Form
from rules.facts import Facts, OwnLogin, known
from tickets.delivery import write_permissions
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, StoredEvent
from tickets.repo_writes import AddLabels


def with_own_labels(db: Session, event: Event, facts: Facts) -> Event:
    """A write is in the outbox before it is sent, so no event about it can come too early for this."""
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
