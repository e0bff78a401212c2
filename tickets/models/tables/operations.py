"""The outbox, and what concerns the whole installation."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from tickets.models.columns import Choice, Record, RowId
from tickets.models.states import WriteState
from tickets.models.tables.base import Base, Count, Flag, Id, Leased, Nonce, Now, TicketId
from tickets.models.writes import AnyWrite, Receipt, Write


class Outgoing(Leased):
    __tablename__ = "outbox"
    __table_args__ = (Index(None, "state", "id"), Index(None, "destination", "state", "id"), Index(None, "key"))

    ticket_id: Mapped[TicketId | None]
    gate_id: Mapped[int | None] = mapped_column(RowId, ForeignKey("gates.id"))
    rule: Mapped[str | None]  # whose mode decides whether it may go
    destination: Mapped[str]  # order holds among rows that share it
    kind: Mapped[str]
    write: Mapped[Write] = mapped_column(Record(AnyWrite))
    key: Mapped[Nonce]
    text: Mapped[str | None]  # exactly what is posted, stored before each attempt
    state: Mapped[WriteState] = mapped_column(Choice(WriteState), default=WriteState.PENDING)
    was_uncertain: Mapped[Flag]  # of a failed row: it might have arrived, so a retry starts with a look-up
    waits_because: Mapped[str | None]  # shown with its ticket
    receipt: Mapped[Receipt | None] = mapped_column(Record(Receipt))
    error: Mapped[str | None]
    created_at: Mapped[Now]

    @property
    def noun(self) -> str:
        """Its kind, as people read it."""
        return self.kind.replace("_", " ")


class Pause(Base):
    """While one has not ended, nothing is claimed but periodic tasks."""

    __tablename__ = "pauses"

    id: Mapped[Id]
    by: Mapped[str]
    why: Mapped[str]
    began_at: Mapped[datetime]
    ended_by: Mapped[str | None]
    ended_at: Mapped[datetime | None]


class Alarm(Base):
    """One occurrence of a fault. It is active until its cause ends, and is kept afterwards for the digest."""

    __tablename__ = "alarms"

    id: Mapped[Id]
    key: Mapped[str]  # names the cause, such as "model" or "outbox:slack:C1"
    # The key until it is cleared, so that at most one is active.
    active_key: Mapped[str | None] = mapped_column("standing", unique=True)
    title: Mapped[str]
    text: Mapped[str]
    ticket_id: Mapped[TicketId | None]  # without one, it is the operator's alone
    audience: Mapped[str | None]  # unused, but routers of schema 0017 read it during a rolling upgrade
    is_listed: Mapped[bool]  # false if it is about something that waits for a person anyway
    is_repair: Mapped[Flag]  # the watchdog mended it at once, so it was never active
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
    last_call: Mapped[Count]  # unused, but routers of schema 0017 write it during a rolling upgrade
    host: Mapped[str | None]
    first_caller: Mapped[int | None]  # the id of the ticket, event or extraction whose call failed first
    began_at: Mapped[datetime | None]
    probe_at: Mapped[datetime | None]  # when the next call may go; none while the fault may be one request's
    is_refused: Mapped[Flag]  # only a person can end it


class ClockError(Base):
    """There is a row only while the database's clock is known to be wrong. SQLite's is its machine's."""

    __tablename__ = "clock_errors"

    name: Mapped[str] = mapped_column(primary_key=True)
    seconds: Mapped[float]  # that it is ahead
    seen_at: Mapped[datetime]


class RepositoryName(Base):
    """A name that a repository on GitHub has, or has had."""

    __tablename__ = "repository_names"

    github_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(primary_key=True, index=True)  # in lower case
    is_current: Mapped[bool]
