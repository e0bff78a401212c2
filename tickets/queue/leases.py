"""Leases with epochs: any process may claim a row, and only the newest claim may write it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Integer, Select, bindparam, exists, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from adapters import clock
from rules.sources import TERMINAL
from tickets.models.columns import Moment
from tickets.models.states import TicketState
from tickets.models.tables import Leased, Outgoing, Pause, PeriodicTask, Ticket

Row = TypeVar("Row", bound=Leased)

_OWNER = aliased(Ticket)  # made once: an alias costs more to build than its query does to run
IS_PAUSED = exists().where(Pause.ended_at.is_(None))
_IF_PAUSED = select(IS_PAUSED)


class LeaseLost(Exception):
    """The row was claimed again, or its ticket was stopped. Whoever gets this must do nothing more."""


@dataclass(frozen=True)
class Lease(Generic[Row]):
    table: type[Row]
    id: int
    epoch: int
    attempt: int
    is_rescue: bool = field(default=False, compare=False)  # its last holder died


def claim(
    db: Session, table: type[Row], candidates: Select[Row], limit: int, seconds: float, **values: object
) -> list[Lease[Row]]:
    """Leases up to `limit` of `candidates` that are due and that nobody holds. `values` fill their parameters.

    Consumers ask often, and building a statement costs more than running it, so keep `candidates`.
    """
    return [take(row, seconds) for row in free(db, table, candidates, limit, **values)]


def free(db: Session, table: type[Row], candidates: Select[Row], limit: int, **values: object) -> Sequence[Row]:
    """The rows that `claim` would lease, locked so that the transaction may `take` them or finish them itself."""
    return db.scalars(_free(table, candidates), {"now": clock.now(), "limit": limit, **values}).all()


def take(row: Row, seconds: float) -> Lease[Row]:
    is_rescue = row.lease_until is not None
    row.epoch += 1
    row.attempts += 1
    row.lease_until = clock.after(seconds)
    return Lease(type(row), row.id, row.epoch, row.attempts, is_rescue)


@lru_cache
def _free(table: type[Leased], candidates: Select[Any]) -> Select[Any]:
    now = bindparam("now", type_=Moment)
    free = candidates.where(table.due_at <= now, or_(table.lease_until.is_(None), table.lease_until <= now))
    if table is not PeriodicTask:
        free = free.where(~IS_PAUSED)
    return free.limit(bindparam("limit", type_=Integer)).with_for_update(skip_locked=True, key_share=True, of=table)


def locked(db: Session, table: type[Row], row_id: int) -> Row | None:
    db.flush()  # the locking read replaces what the session holds
    row: Row | None = db.scalars(_locking(table), {"id": row_id}).one_or_none()
    return row


@lru_cache
def _locking(table: type[Leased]) -> Select[Any]:
    # FOR NO KEY UPDATE, so that adding a row which refers to this one does not wait for the lock.
    locking = select(table).where(table.id == bindparam("id")).with_for_update(key_share=True)
    return locking.execution_options(populate_existing=True)


def hold(db: Session, lease: Lease[Row]) -> Row:
    """The fence: locks the row for this transaction, or raises LeaseLost."""
    row = locked(db, lease.table, lease.id)
    if row is None or not _stands(lease, row):
        raise LeaseLost(f"{lease.table.__tablename__} {lease.id}")
    return row


def finish(row: Leased) -> None:
    row.lease_until = None
    row.attempts = 0


def postpone(row: Leased, seconds: float) -> None:
    row.lease_until = None
    row.due_at = clock.after(seconds)


def give_back(db: Session, lease: Lease[Row]) -> None:
    """For work that was interrupted through no fault of its own, so the attempt does not count."""
    row = locked(db, lease.table, lease.id)
    if row is None or row.epoch != lease.epoch or row.lease_until is None:
        return
    row.lease_until = None
    row.attempts = max(row.attempts - 1, 0)
    if isinstance(row, Ticket) and row.state is TicketState.RUNNING:
        row.state = TicketState.QUEUED


def renew(db: Session, leases: Collection[Lease[Row]], seconds: float) -> list[Lease[Row]]:
    """Returns those that were renewed. A locked row is passed over, so that it costs no other its lease."""
    renewed = _still_held(db, leases, is_locking=True)
    for table in {lease.table for lease in renewed}:
        theirs = update(table).where(table.id.in_([lease.id for lease in renewed if lease.table is table]))
        db.execute(theirs.values(lease_until=clock.after(seconds)))
    return renewed


def is_paused(db: Session) -> bool:
    return bool(db.scalar(_IF_PAUSED))


def lost(db: Session, leases: Collection[Lease[Row]]) -> list[Lease[Row]]:
    """A pause ends all work but periodic tasks. A send that has begun may finish, so that its outcome is known."""
    if any(lease.table not in (PeriodicTask, Outgoing) for lease in leases) and is_paused(db):
        return list(leases)
    held = set(_still_held(db, leases, is_locking=False))
    return [lease for lease in leases if lease not in held]


def _still_held(db: Session, leases: Collection[Lease[Row]], *, is_locking: bool) -> list[Lease[Row]]:
    """What `_stands` says of each, without loading their rows."""
    held: set[tuple[type[Leased], int, int]] = set()
    for table in {lease.table for lease in leases}:
        found = db.execute(_held(table, is_locking), {"ids": [lease.id for lease in leases if lease.table is table]})
        held.update((table, row_id, epoch) for row_id, epoch in found.all())
    return [lease for lease in leases if (lease.table, lease.id, lease.epoch) in held]


@lru_cache
def _held(table: type[Leased], is_locking: bool) -> Select[int, int]:
    is_named = table.id.in_(bindparam("ids", expanding=True))
    held = select(table.id, table.epoch).where(is_named, table.lease_until.is_not(None))
    if table is Ticket:
        held = held.where(Ticket.state == TicketState.RUNNING)
    return held.with_for_update(skip_locked=True, key_share=True) if is_locking else held


def _stands(lease: Lease[Row], row: Row) -> bool:
    if isinstance(row, Ticket) and row.state is not TicketState.RUNNING:
        return False
    return row.epoch == lease.epoch and row.lease_until is not None


def in_reach(
    ticket_id: InstrumentedAttribute[int] | InstrumentedAttribute[int | None], only: int | None
) -> ColumnElement[bool]:
    """`ask` works on `only` its own ticket, and the daemon on every ticket that no terminal owns."""
    if only is not None:
        return ticket_id == only
    return ~exists(select(_OWNER.id).where(ticket_id == _OWNER.id, _OWNER.source == TERMINAL))
