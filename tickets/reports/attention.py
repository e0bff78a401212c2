"""What `signalbox inbox` and the console list: everything that needs a person, each thing once.

The order is alarms, unknown outcomes, approvals, questions, parked tickets, failed sends and set-aside events,
and within each kind whatever has waited longest.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, Subquery, case, exists, false, func, literal, or_, select, true, union_all
from sqlalchemy.orm import Session

from tickets.core.visibility import EVERYTHING, Visibility
from tickets.delivery.undelivered import IS_UNDELIVERED
from tickets.models.states import HALTED, GateState, Parked, TicketState, Waiting, WriteState
from tickets.models.tables import Alarm, Gate, Outgoing, StoredEvent, Ticket
from tickets.reports import attention_items
from tickets.reports.attention_items import AttentionItem, Kind
from tickets.reports.json_output import Report

PAGE = 50

_KINDS = list(Kind)
_IS_PARKED = Ticket.state == TicketState.PARKED
_IS_UNKNOWN = Outgoing.state == WriteState.UNKNOWN


@dataclass(frozen=True)
class Page:
    items: list[AttentionItem]
    counts: dict[Kind, int]  # of the whole list, with every kind
    offset: int = 0

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def report(self) -> Report:
        items = [item.report() for item in self.items]
        return {"total": self.total, "counts": self.counts, "offset": self.offset, "items": items}


def page(db: Session, visibility: Visibility = EVERYTHING, *, limit: int | None = PAGE, offset: int = 0) -> Page:
    return Page(
        _described(db, _ranked(_waiting(visibility)).limit(limit).offset(offset)), counts(db, visibility), offset
    )


def counts(db: Session, visibility: Visibility = EVERYTHING) -> dict[Kind, int]:
    waiting = _waiting(visibility)
    by_rank = dict(db.execute(select(waiting.c.rank, func.count()).group_by(waiting.c.rank)).all())
    return {kind: by_rank.get(rank, 0) for rank, kind in enumerate(_KINDS)}


def of_ticket(db: Session, ticket_id: int) -> list[AttentionItem]:
    return of_tickets(db, [ticket_id])


def of_tickets(db: Session, ticket_ids: Collection[int]) -> list[AttentionItem]:
    waiting = _waiting(EVERYTHING)
    return _described(db, _ranked(waiting).where(waiting.c.ticket_id.in_(ticket_ids)))


def newer_than(db: Session, moment: datetime, limit: int) -> list[AttentionItem]:
    waiting = _waiting(EVERYTHING)
    return _described(db, _ranked(waiting).where(waiting.c.since > moment).limit(limit))


def _ranked(waiting: Subquery) -> Select[*tuple[Any, ...]]:
    return select(waiting.c.shape, waiting.c.id).order_by(waiting.c.rank, waiting.c.since, waiting.c.id)


def _described(db: Session, rows: Select[*tuple[Any, ...]]) -> list[AttentionItem]:
    return [attention_items.DESCRIBE[shape](db, row_id) for shape, row_id in db.execute(rows).all()]


def _waiting(visibility: Visibility) -> Subquery:
    parts = (_alarms, _gates, _questions, _parked, _ticket_writes, _other_writes, _events)
    return union_all(*(part(visibility) for part in parts)).subquery()


def _row(shape: str, rank: Any, row_id: Any, since: Any, ticket_id: Any) -> Select[*tuple[Any, ...]]:
    rank = literal(_KINDS.index(rank)) if isinstance(rank, Kind) else rank
    named = {"shape": literal(shape), "rank": rank, "id": row_id, "since": since, "ticket_id": ticket_id}
    return select(*(column.label(name) for name, column in named.items()))


def _unknown_or(kind: Kind, is_unknown: ColumnElement[bool]) -> ColumnElement[int]:
    return case((is_unknown, _KINDS.index(Kind.UNKNOWN)), else_=_KINDS.index(kind))


def _alarms(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    rows = _row("alarm", Kind.ALARM, Alarm.id, Alarm.raised_at, Alarm.ticket_id)
    return rows.where(
        Alarm.active_key.is_not(None), Alarm.is_listed, Alarm.dismissed_by.is_(None), alarms_in(visibility)
    )


def alarms_in(visibility: Visibility) -> ColumnElement[bool]:
    if visibility.audiences is None:
        return true()
    return exists().where(Ticket.id == Alarm.ticket_id, visibility.tickets)


def _gates(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    # A request that could not be posted has parked its ticket, and is listed as that.
    is_unposted = _IS_PARKED & (Ticket.reason == Parked.DELIVERY_FAILED) & Gate.posted_at.is_(None)
    rows = _row("gate", Kind.GATE, Gate.id, Gate.requested_at, Gate.ticket_id)
    return rows.where(Gate.state == GateState.PENDING, Ticket.id == Gate.ticket_id, ~is_unposted, visibility.tickets)


def _questions(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    rows = _row("question", Kind.QUESTION, Ticket.id, Ticket.updated_at, Ticket.id)
    return rows.where(Ticket.state == TicketState.WAITING, Ticket.reason == Waiting.ANSWER, visibility.tickets)


def _parked(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    has_unknown = Ticket.id.in_(select(Outgoing.ticket_id).where(IS_UNDELIVERED, _IS_UNKNOWN))
    rows = _row("parked", _unknown_or(Kind.PARKED, has_unknown), Ticket.id, Ticket.updated_at, Ticket.id)
    return rows.where(_IS_PARKED, visibility.tickets)


def _ticket_writes(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    # Of a stopped ticket, only what may have happened, or may still happen, matters.
    matters = or_(_IS_UNKNOWN, Outgoing.kind == "queue_exit", Ticket.state.not_in(HALTED))
    rows = _writes().where(Ticket.id == Outgoing.ticket_id, ~_IS_PARKED, matters, visibility.tickets)
    return rows.group_by(Outgoing.ticket_id)


def _other_writes(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    rows = _writes().where(Outgoing.ticket_id.is_(None), true() if visibility.audiences is None else false())
    return rows.group_by(Outgoing.ticket_id, Outgoing.destination)


def _writes() -> Select[*tuple[Any, ...]]:
    rank = func.min(_unknown_or(Kind.FAILED_SEND, _IS_UNKNOWN))
    rows = _row("write", rank, func.min(Outgoing.id), func.min(Outgoing.created_at), Outgoing.ticket_id)
    return rows.where(IS_UNDELIVERED)


def _events(visibility: Visibility) -> Select[*tuple[Any, ...]]:
    # A hand-back that triage could not judge has parked its ticket, and is listed as that.
    has_parked = exists().where(Ticket.id == StoredEvent.ticket_id, _IS_PARKED)
    rows = _row("event", Kind.EVENT, StoredEvent.id, StoredEvent.received_at, StoredEvent.ticket_id)
    return rows.where(StoredEvent.error.is_not(None), StoredEvent.content.is_not(None), ~has_parked, visibility.events)
