"""Events, and how each was judged."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import JSON, Dialect, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.ext.hybrid import hybrid_method
from sqlalchemy.orm import Mapped, mapped_column

from rules.decisions import Decision, Situation
from rules.events import Event
from rules.scope import GateName
from rules.stored_verdict import StoredVerdict
from tickets.models.columns import Choice, Compressed, Record, RowId
from tickets.models.settings import Budgets
from tickets.models.states import EventWait
from tickets.models.tables.base import Base, Flag, Id, Leased, Now, TicketId

_HAS_ERROR = text("error IS NOT NULL")
_IS_COMMAND = text("priority > 0")


class StoredEvent(Leased):
    __tablename__ = "events"
    __table_args__ = (
        UniqueConstraint("source", "delivery_id"),
        Index(None, "decision", "id"),
        Index(None, "thread", "decision", "id"),
        # Holds all that the daily cap counts, so that a busy sender's rows and payloads are not read.
        Index("ix_events_by_sender", "sender", "received_at", "decision", "rule"),
        Index("ix_events_funnel", "decision", "observed", "received_at", "thread"),
        Index("ix_events_set_aside", "id", sqlite_where=_HAS_ERROR, postgresql_where=_HAS_ERROR),
        Index(
            "ix_events_commands", "decision", "priority", "id", sqlite_where=_IS_COMMAND, postgresql_where=_IS_COMMAND
        ),
    )

    source: Mapped[str]
    delivery_id: Mapped[str]
    kind: Mapped[str]
    key: Mapped[str | None] = mapped_column(index=True)  # the event's, so that polling can pass over what is known
    thread: Mapped[str | None]
    sender: Mapped[str | None]
    sender_is_bot: Mapped[Flag]
    occurred_at: Mapped[Now]
    received_at: Mapped[Now]
    payload: Mapped[bytes | None] = mapped_column(Compressed, deferred=True)
    content: Mapped[Event | None] = mapped_column(Record(Event))
    decision: Mapped[Decision] = mapped_column(Choice(Decision))
    reason: Mapped[str]
    rule: Mapped[str | None]
    ticket_id: Mapped[TicketId | None]
    observed: Mapped[Flag]
    facts: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    error: Mapped[str | None]  # set while the event is set aside
    handed_back: Mapped[str | None]  # the worker's reason
    awaits_answer: Mapped[Flag]  # its sender was asked what it means
    priority: Mapped[int] = mapped_column(server_default="0")  # above 0 if it looks like a command

    @property
    def name(self) -> str:
        return f"E-{self.id}"

    @hybrid_method
    def waits_for(self, wait: EventWait) -> bool:
        """On the class, it is the same test in SQL."""
        return self.reason.startswith(wait.value)


class Trigger(Base):
    __tablename__ = "triggers"

    key: Mapped[str] = mapped_column(primary_key=True)
    event_id: Mapped[int]  # no foreign key: a trigger is kept for good, and events need not be


class LiveRule(Base):
    __tablename__ = "live_rules"

    name: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[datetime]


class PeriodicTask(Leased):
    """A feed, or another task on a timer. Its table and columns are named for feeds."""

    __tablename__ = "feeds"

    name: Mapped[str] = mapped_column(unique=True)
    root: Mapped[str]
    started_at: Mapped[datetime]  # what is dated earlier is history, and is never read
    read_until: Mapped[datetime]
    cursor: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    is_behind: Mapped[Flag]
    error: Mapped[str | None]


class _Sparse(Record):
    """Leaves defaults out, because every event has such a row."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json", exclude_defaults=True)


class NamedGate(BaseModel, frozen=True):
    """The pending gate that a command meant to approve or reject."""

    ticket_id: int
    name: GateName


class TriageAnswer(BaseModel, frozen=True):
    at: datetime
    action: str
    reason: str
    reply: str | None = None
    about: int  # the event of the burst that it chose
    handed_back: str | None = None


class AdoptedPolicy(Base):
    __tablename__ = "policies"

    key: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[dict[str, Any]] = mapped_column(JSON)
    lacks_model: Mapped[bool]  # so it was made to observe, whatever the file said
    adopted_at: Mapped[datetime]  # the last time
    budgets: Mapped[Budgets | None] = mapped_column(Record(Budgets))  # that came into force with it then
    repos: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))  # the `[repos]` tables, likewise


class Routing(Base):
    """One pass of an event through the rules. It passes again if its thread is started, or gets a ticket."""

    __tablename__ = "routings"

    id: Mapped[Id]
    event_id: Mapped[int] = mapped_column(RowId, ForeignKey("events.id", ondelete="CASCADE"), index=True)
    at: Mapped[Now]
    policy: Mapped[str]  # its key
    situation: Mapped[Situation] = mapped_column(_Sparse(Situation))  # less the facts, which the event has
    ruling: Mapped[StoredVerdict] = mapped_column(_Sparse(StoredVerdict))
    gate: Mapped[NamedGate | None] = mapped_column(Record(NamedGate))
    triage: Mapped[tuple[TriageAnswer, ...]] = mapped_column(_Sparse(tuple[TriageAnswer, ...]), default=())
