"""Faults that a person should know of. Each is raised once, and anew only after its cause has ended."""

from collections.abc import Sequence

import structlog
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import one_line
from tickets.db.database import insert_new
from tickets.db.ledger import Refusal
from tickets.models.tables import Alarm, Ticket

log = structlog.get_logger()

DISK = "disk:"  # and the name of the machine, if there are several
_TITLE_CHARS = 200
_TEXT_CHARS = 2000


def raise_once(
    db: Session, key: str, title: str, text: str, *, ticket_id: int | None = None, is_listed: bool = True
) -> bool:
    """Returns whether it is new. `title` says what is wrong, and `text` why and what to do."""
    title, text = one_line(redact(title), _TITLE_CHARS), one_line(redact(text), _TEXT_CHARS)
    new = insert_new(db, Alarm).values(
        key=key, active_key=key, title=title, text=text, ticket_id=ticket_id, is_listed=is_listed
    )
    number = db.scalar(new.returning(Alarm.id))
    if number is not None:
        log.warning("alarm.raised", alarm=f"A-{number}", key=key, title=title, text=text)
    return number is not None


def note_repair(db: Session, ticket: Ticket, title: str, text: str) -> None:
    """A fault that is over already. Only the log and the digest tell of it."""
    over = {"is_listed": False, "is_repair": True, "cleared_at": clock.now()}
    db.add(Alarm(key=f"repair:{ticket.id}", title=title, text=redact(text), ticket_id=ticket.id, **over))
    log.warning("watchdog.repaired", ticket=ticket.name, text=text)


def clear(db: Session, key: str) -> None:
    """The cause has ended. Does nothing if no such alarm is active."""
    ended = update(Alarm).where(Alarm.active_key == key).values(active_key=None, cleared_at=clock.now())
    for number in db.scalars(ended.returning(Alarm.id)).all():
        log.info("alarm.cleared", alarm=f"A-{number}", key=key)


def active(db: Session, prefix: str = "") -> Sequence[Alarm]:
    """Those whose cause lasts and whose key starts with `prefix`, dismissed ones too."""
    lasting = select(Alarm).where(Alarm.active_key.is_not(None), Alarm.key.startswith(prefix, autoescape=True))
    return db.scalars(lasting.order_by(Alarm.id)).all()


def take_new(db: Session) -> Sequence[Alarm]:
    """The active alarms that have not been passed on. Each is returned once."""
    new = select(Alarm).where(Alarm.active_key.is_not(None), ~Alarm.is_told, Alarm.dismissed_by.is_(None))
    news = db.scalars(new.order_by(Alarm.id).with_for_update(skip_locked=True)).all()
    for alarm in news:
        alarm.is_told = True
    return news


def dismiss(db: Session, alarm_id: int, *, by: str) -> None:
    """Takes it off the list. It stays active, so the same fault is not raised again while it lasts."""
    alarm = db.get(Alarm, alarm_id, with_for_update=True)
    if alarm is None:
        raise Refusal(f"There is no alarm A-{alarm_id}; `signalbox inbox` lists them.")
    if alarm.dismissed_by:
        raise Refusal(f"{alarm.name} was already dismissed by {alarm.dismissed_by}.")
    alarm.dismissed_by = by


def stale_gate_key(gate_id: int) -> str:
    return f"watchdog:gate:{gate_id}"
