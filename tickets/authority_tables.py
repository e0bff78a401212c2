"""What approvals rest on, beside mandates. Every change here needs a new revision in `migrations/versions`."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from rules.events import Actor
from rules.scope import GateName
from tickets.models.columns import Choice, Record, RowId
from tickets.models.tables import Base, Flag, Id, TicketId


class Remark(Base):
    """What a person with a say has written to a ticket. Any of it could be an objection."""

    __tablename__ = "remarks"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    gate_id: Mapped[int | None] = mapped_column(RowId, ForeignKey("gates.id"), index=True)  # the request that it is for
    pull: Mapped[int | None]  # set if it came after the merge of this pull request was asked for
    seq: Mapped[int]  # the length of the worker's inbox when it came
    author: Mapped[Actor] = mapped_column(Record(Actor))
    text: Mapped[str]
    thread: Mapped[str | None]  # none if no thread shows it
    is_private: Mapped[Flag]
    approves_pull: Mapped[Flag]  # it is the text of an approving review
    said_at: Mapped[datetime]
    told: Mapped[dict[str, datetime]] = mapped_column(Record(dict[str, datetime]))  # by approver, when first
    is_settled: Mapped[Flag]  # someone has approved in spite of it


class Asker(Base):
    """Someone who addressed a ticket that was open already. They are a requester once that leads to a proposal."""

    __tablename__ = "askers"

    id: Mapped[Id]
    ticket_id: Mapped[TicketId]
    person: Mapped[Actor] = mapped_column(Record(Actor))
    seq: Mapped[int]  # their message's, in the worker's inbox
    led_to: Mapped[GateName | None] = mapped_column(Choice(GateName))


class RepositoryName(Base):
    """A name that a repository on GitHub has, or has had."""

    __tablename__ = "repository_names"

    github_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(primary_key=True, index=True)  # in lower case
    is_current: Mapped[bool]
