"""Stopping everything at once. Events are still stored, and wait to be routed."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import one_line
from tickets.db.database import lock_name
from tickets.db.ledger import Refusal, Work, announce
from tickets.models.states import JobKind, JobState
from tickets.models.tables import Job, Pause


def current(db: Session) -> Pause | None:
    return db.scalar(select(Pause).where(Pause.ended_at.is_(None)))


def begin(db: Session, *, by: str, why: str = "") -> Pause:
    """Pausing twice is no error, since whoever does it is in a hurry."""
    lock_name(db, "pause")
    pause = current(db) or Pause(by=by, why=one_line(redact(why), 300), began_at=clock.now())
    db.add(pause)
    return pause


def end(db: Session, *, by: str) -> Pause:
    lock_name(db, "pause")
    pause = current(db)
    if pause is None:
        raise Refusal("Signalbox is not paused.")
    now = clock.now()
    pause.ended_by, pause.ended_at = by, now
    # Nobody could approve, and no check was read, so that time counts towards no deadline.
    for job in db.scalars(select(Job).where(Job.state == JobState.OPEN).with_for_update(key_share=True)):
        lost = now - max(pause.began_at, job.created_at)
        job.created_at += lost
        if job.kind is JobKind.EXPIRE_GATE:
            job.due_at += lost
    for work in Work:
        announce(db, work)
    return pause


def require_none(db: Session) -> None:
    if pause := current(db):
        raise Refusal(f"Signalbox was paused by {pause.by}, so nothing would start; `signalbox unpause` ends that.")
