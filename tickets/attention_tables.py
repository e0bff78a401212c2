"""The tables behind alarms, outages and the watchdog. Every change here needs a new revision."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from tickets.models.tables import Base, Count, Flag, Id, Now, TicketId


class Alarm(Base):
    """One occurrence of a fault. It stands until its cause ends, and is kept afterwards for the digest."""

    __tablename__ = "alarms"

    id: Mapped[Id]
    key: Mapped[str]  # names the cause, such as "model" or "outbox:slack:C1"
    standing: Mapped[str | None] = mapped_column(unique=True)  # the key until it is cleared, so that one stands at most
    title: Mapped[str]
    text: Mapped[str]
    ticket_id: Mapped[TicketId | None]  # without one, it is the operator's alone
    audience: Mapped[str | None]  # always empty
    is_listed: Mapped[bool]  # false if it is about something that waits for a person anyway
    is_repair: Mapped[Flag]  # the watchdog mended it at once, so it never stood
    is_told: Mapped[Flag]  # the watchdog has passed it on to Slack, or had nowhere to
    dismissed_by: Mapped[str | None]
    raised_at: Mapped[Now] = mapped_column(index=True)
    cleared_at: Mapped[datetime | None]

    @property
    def name(self) -> str:
        return f"A-{self.id}"


class ModelOutage(Base):
    """A run of failed calls for one purpose, such as "work" or "triage". A call that succeeds deletes it."""

    __tablename__ = "model_outages"

    purpose: Mapped[str] = mapped_column(primary_key=True)  # on a worker host, followed by "@" and its name
    failures: Mapped[int]
    error: Mapped[str]
    last_call: Mapped[Count]  # unused
    host: Mapped[str | None]
    first_caller: Mapped[int | None]  # the id of the ticket, event or lesson whose call failed first
    began_at: Mapped[datetime | None]
    probe_at: Mapped[datetime | None]  # when the next call may go; none while the fault may be one request's
    is_refused: Mapped[Flag]  # only a person can end it


class ClockError(Base):
    """There is a row only while the database's clock is known to be wrong. SQLite's is its machine's."""

    __tablename__ = "clock_errors"

    name: Mapped[str] = mapped_column(primary_key=True)
    seconds: Mapped[float]  # that it is ahead
    seen_at: Mapped[datetime]
