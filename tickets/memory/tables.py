"""Memory's tables. Every change here needs a new revision in `migrations/versions`."""

import secrets
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from adapters import clock
from tickets.models.columns import Record, RowId
from tickets.models.records import OPERATOR
from tickets.models.tables import Base, Count, Flag, Leased

BY_OPERATOR = OPERATOR.login


class Namespace(NamedTuple):
    """Who may read a fact. Facts merge only within one namespace."""

    repo: str | None
    audience: str | None = None  # none: every ticket of the repository
    is_private: bool = False  # it came from a DM or a private channel


def new_name() -> str:
    """Random, so that a file from one ledger never names another's facts."""
    return f"F-{secrets.token_hex(4)}"


class Fact(Base):
    __tablename__ = "facts"

    name: Mapped[str] = mapped_column(primary_key=True, default=new_name)
    repo: Mapped[str | None] = mapped_column(index=True)
    audience: Mapped[str | None]
    is_private: Mapped[Flag]
    text: Mapped[str]
    confidence: Mapped[float]
    sources: Mapped[tuple[str, ...]] = mapped_column(Record(tuple[str, ...]))  # tickets, or the operator
    learned_at: Mapped[datetime] = mapped_column(default=lambda: clock.now().replace(microsecond=0))
    forgotten_at: Mapped[datetime | None]  # the row stays, so that the fact is not learned again
    environment: Mapped[str | None]  # the one that a fact about the sandbox was learned in, or `lapsing.ANY`
    embedder: Mapped[str | None]
    vector: Mapped[bytes | None] = mapped_column(deferred=True)

    @property
    def namespace(self) -> Namespace:
        return Namespace(self.repo, self.audience, self.is_private)

    @property
    def is_operators(self) -> bool:
        return BY_OPERATOR in self.sources


class Extraction(Leased):
    """The job of learning facts from one ticket, and the facts that it was shown. In SQL, a lesson."""

    __tablename__ = "lessons"

    ticket_id: Mapped[int] = mapped_column(RowId, ForeignKey("tickets.id"), unique=True)
    recalled_for: Mapped[int | None]  # the last mandate whose first step was offered facts
    shown: Mapped[tuple[str, ...]] = mapped_column(Record(tuple[str, ...]), default=())  # it cannot vouch for these
    facts_added: Mapped[Count]
    is_wanted: Mapped[Flag] = mapped_column(index=True)  # once the ticket is done
    learned_through: Mapped[Count]  # a step of the lead's transcript
    environment: Mapped[str | None]  # the ticket's latest
    environment_since: Mapped[int | None]  # the length of that transcript when it became so
