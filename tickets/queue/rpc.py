"""A call from a worker to the router within one step. Its row lasts only while the worker waits."""

from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import JSON, ForeignKey, Select, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from adapters import clock
from tickets.db.ledger import Work, announce
from tickets.models.columns import RowId
from tickets.models.states import TicketState
from tickets.models.tables import Base, Leased, Ticket, TicketId
from tickets.queue import leases
from tickets.queue.leases import Lease

Answer = TypeVar("Answer", bound=BaseModel)

PART_BYTES = 2_000_000


class RpcRequest(BaseModel, Generic[Answer], frozen=True):
    """Each kind is a subclass. It may be answered twice, so answering must change nothing outside."""

    kind: ClassVar[str]
    seconds: ClassVar[float] = 60  # how long the worker waits

    @classmethod
    def read_answer(cls, stored: dict[str, Any]) -> Answer:
        shapes = (getattr(each, "__pydantic_generic_metadata__", {}).get("args") for each in cls.__mro__)
        shape: type[Answer] = next(args[0] for args in shapes if args)
        return shape.model_validate(stored)


class RpcCall(Leased):
    """Its table is `inquiries`, and `question` holds the request."""

    __tablename__ = "inquiries"
    # SQLite would give a deleted row's number to the next, and a late answer would go to the wrong call.
    __table_args__ = {"sqlite_autoincrement": True}  # noqa: RUF012

    ticket_id: Mapped[TicketId]
    turn: Mapped[int]  # the ticket's epoch when it asked
    kind: Mapped[str]
    question: Mapped[dict[str, Any]] = mapped_column(JSON)
    answer: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    refusal: Mapped[str | None]
    expires_at: Mapped[datetime]


class Part(Base):
    """A piece of the file that comes with an answer. It goes when its call does."""

    __tablename__ = "inquiry_parts"

    inquiry_id: Mapped[int] = mapped_column(RowId, ForeignKey("inquiries.id", ondelete="CASCADE"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


def open_call(db: Session, ticket_id: int, turn: int, request: RpcRequest[Any]) -> int:
    leases.hold(db, Lease(Ticket, ticket_id, turn, attempt=0))
    row = RpcCall(
        ticket_id=ticket_id,
        turn=turn,
        kind=request.kind,
        question=request.model_dump(mode="json"),
        expires_at=clock.after(request.seconds),
    )
    db.add(row)
    db.flush()
    announce(db, Work.RPC)
    return row.id


def drop_call(db: Session, call_id: int) -> None:
    """A router that is still working on it loses its lease, and stops."""
    db.execute(delete(RpcCall).where(RpcCall.id == call_id))


def store_part(db: Session, lease: Lease[RpcCall], seq: int, content: bytes) -> None:
    leases.hold(db, lease)
    if seq == 0:  # a router that died partway had made another file
        drop_parts(db, lease.id)
    db.add(Part(inquiry_id=lease.id, seq=seq, content=content))


def drop_parts(db: Session, call_id: int) -> None:
    db.execute(delete(Part).where(Part.inquiry_id == call_id))


def load_part(db: Session, call_id: int, seq: int) -> bytes | None:
    return db.scalar(select(Part.content).where(Part.inquiry_id == call_id, Part.seq == seq))


def claim(db: Session, limit: int, seconds: float, only: int | None) -> list[Lease[RpcCall]]:
    _drop_abandoned(db)
    return leases.claim(db, RpcCall, _unanswered(only), limit, seconds)


@cache
def _unanswered(only: int | None) -> Select[RpcCall]:
    unanswered = select(RpcCall).where(
        RpcCall.answer.is_(None), RpcCall.refusal.is_(None), leases.in_reach(RpcCall.ticket_id, only)
    )
    return unanswered.order_by(RpcCall.id)


def _drop_abandoned(db: Session) -> None:
    """Those whose worker was killed, and so could not take them away."""
    has_ended = (Ticket.epoch != RpcCall.turn) | (Ticket.state != TicketState.RUNNING)
    abandoned = select(RpcCall).join(Ticket).where(has_ended | (RpcCall.expires_at < clock.now()))
    for row in db.scalars(abandoned.with_for_update(skip_locked=True, of=RpcCall)):
        db.delete(row)
