"""Tells our own labels and assignments from people's. They carry no marker, so only the outbox knows them."""

from sqlalchemy.orm import Session

from rules.events import GITHUB, Event, Form
from rules.facts import Facts, OwnLogin, known
from tickets import standing
from tickets.repo_writes import AddLabels


def with_own_labels(db: Session, event: Event, facts: Facts) -> Event:
    """A write is in the outbox before it is sent, so no event about it can come too early for this."""
    if event.source != GITHUB or event.subject is None:
        return event
    rows = standing.made_in(db, event.thread, "labelling") if event.subject.labels or event.label else ()
    ours = sorted({label.lower() for row in rows if isinstance(row.write, AddLabels) for label in row.write.labels})
    if event.form is Form.LABEL:
        may_be_ours = (event.label or "").lower() in ours
    else:
        may_be_ours = event.kind.endswith(".assigned") and bool(standing.made_in(db, event.thread, "assignment"))
    is_echo = may_be_ours and known(facts, OwnLogin(GITHUB)).lower() == event.sender.login.lower()
    return event.model_copy(update={"own_labels": tuple(ours), "is_echo": is_echo}) if ours or is_echo else event
