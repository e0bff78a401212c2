"""How events were judged. Every change here needs a new revision in `migrations/versions`."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import JSON, Dialect, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from rules.decisions import Situation
from rules.rulings import Ruling
from rules.scope import GateName
from tickets.models.columns import Record, RowId
from tickets.models.settings import Budgets
from tickets.models.tables import Base, Id, Now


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
    ruling: Mapped[Ruling] = mapped_column(_Sparse(Ruling))
    gate: Mapped[NamedGate | None] = mapped_column(Record(NamedGate))
    triage: Mapped[tuple[TriageAnswer, ...]] = mapped_column(_Sparse(tuple[TriageAnswer, ...]), default=())
