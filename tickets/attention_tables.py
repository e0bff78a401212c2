"""The tables behind alarms and the watchdog. Every change here needs a new revision in `migrations/versions`."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from tickets.schema import Base, Flag, Id, Now, TicketId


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
    """The newest run of failed calls for one purpose, such as "work" or "triage"."""

    __tablename__ = "model_outages"

    purpose: Mapped[str] = mapped_column(primary_key=True)
    failures: Mapped[int]
    error: Mapped[str]
    last_call: Mapped[int]  # the newest usage row when the last one failed
