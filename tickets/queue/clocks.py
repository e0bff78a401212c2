"""The time that all of a ledger's processes share: the database's, less the error that a router has found in it."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from adapters import clock
from rules.sources import SCHEDULE
from tickets.db.ledger import Work, announce
from tickets.memory.tables import Extraction
from tickets.models.settings import Timing
from tickets.models.states import JobKind, WriteState
from tickets.models.tables import (
    ClockError,
    Gate,
    Job,
    LiveRule,
    ModelCall,
    Outgoing,
    Pause,
    PeriodicTask,
    StoredEvent,
    Ticket,
    Token,
)
from tickets.queue.hosts import Host
from tickets.queue.rpc import RpcCall

# A router that finds an error notes it this often, so that a command can tell that it still holds.
NOTE_SECONDS = 30
_NAME = "database"
_Column = InstrumentedAttribute[datetime] | InstrumentedAttribute[datetime | None]
# What later decisions are compared with. None of these can rightly be in the future.
_PAST: tuple[_Column, ...] = (
    *(
        LiveRule.since,
        PeriodicTask.started_at,
        PeriodicTask.read_until,
        StoredEvent.occurred_at,
        StoredEvent.received_at,
    ),
    *(Ticket.created_at, Ticket.updated_at, Gate.requested_at, Gate.posted_at, Outgoing.created_at),
    *(Job.created_at, ModelCall.created_at, Pause.began_at, Token.created_at),
)


@dataclass(frozen=True)
class ClockReading:
    """The bounds of some clock's origin."""

    earliest: float
    latest: float

    def is_near(self, other: "ClockReading", seconds: float) -> bool:
        return self.earliest - seconds <= other.latest and other.earliest - seconds <= self.latest

    def less(self, seconds: float) -> "ClockReading":
        return ClockReading(self.earliest - seconds, self.latest - seconds)


def is_shared(db: Session) -> bool:
    return db.get_bind().dialect.name == "postgresql"


def read(db: Session) -> tuple[ClockReading, float]:
    """The database's clock, and the seconds that it is known to be ahead."""
    error = db.get(ClockError, _NAME)
    if is_shared(db):
        asked = clock.uptime()
        theirs = db.execute(select(func.clock_timestamp())).scalar_one().timestamp()
        return ClockReading(theirs - clock.uptime(), theirs - asked), error.seconds if error else 0
    own = clock.machine_origin()
    # With no daemon running, the machine's clock may have been set since.
    if error and abs(own + clock.uptime() - error.seconds - error.seen_at.timestamp()) < 2 * NOTE_SECONDS:
        return ClockReading(own, own), error.seconds
    return ClockReading(own, own), 0


def follow(db: Session) -> None:
    """For a process that asks no service for the time: a worker host, or a command."""
    database, ahead = read(db)
    if ahead or is_shared(db):
        clock.set_within(database.earliest - ahead, database.latest - ahead)


def note_error(db: Session, seconds: float) -> None:
    db.execute(delete(ClockError))
    if seconds:
        db.add(ClockError(name=_NAME, seconds=seconds, seen_at=clock.now()))


def lead_of_ledger(db: Session) -> float:
    """How far its newest time is in the future, which is the least that the time has gone back since it was stored."""
    newest = (
        db.scalar(select(func.max(each))) for each in (PeriodicTask.read_until, LiveRule.since, Ticket.updated_at)
    )
    return max(((each - clock.now()).total_seconds() for each in newest if each), default=0)


def set_back(db: Session, seconds: float, timing: Timing) -> None:
    """Moves what was stored before the time went back. No other holder's lease ends, and no write is sought early."""
    # Sources date events in whole seconds, so a start that fell within a second would lose what follows it there.
    now, step = clock.now(), timedelta(seconds=math.ceil(seconds))
    has_future_mark = (PeriodicTask.started_at > now) | (
        PeriodicTask.read_until > clock.after(3600 * timing.catch_up_hours)
    )
    db.execute(update(PeriodicTask).where(has_future_mark, PeriodicTask.root != SCHEDULE).values(cursor=None))
    _move(db, Token.expires_at, step, Token.created_at > now)
    _move(db, Job.due_at, step, (Job.kind != JobKind.EXPIRE_GATE) | (Job.created_at > now))
    _move(db, Outgoing.due_at, step, Outgoing.state != WriteState.SENDING)
    for table in (StoredEvent, Ticket, PeriodicTask, RpcCall, Extraction):
        _move(db, table.due_at, step)
    for column in _PAST:
        _move(db, column, step)
    _limit(db, Outgoing.due_at, 2 * timing.send_seconds, Outgoing.state == WriteState.SENDING)
    _limit(db, Host.alive_until, timing.host_seconds)
    for leased in (StoredEvent, Ticket, PeriodicTask, RpcCall, Extraction, Job, Outgoing):
        _limit(db, leased.lease_until, timing.lease_seconds)
    for work in Work:
        announce(db, work)


def set_forward(db: Session, seconds: float, since: datetime) -> None:
    """For a clock that proves to have been slow from `since`. Or what went live by it would start on a backlog."""
    step = timedelta(seconds=math.floor(seconds))  # whole, as in `set_back`
    until = clock.now() - step
    for rule in db.scalars(select(LiveRule).where(LiveRule.since.between(since, until))):
        rule.since += step
    for task in db.scalars(select(PeriodicTask).where(PeriodicTask.started_at.between(since, until))):
        task.started_at, task.read_until = task.started_at + step, task.read_until + step


def _move(db: Session, column: _Column, step: timedelta, *conditions: ColumnElement[bool]) -> None:
    """In Python, since SQLite has no arithmetic on times."""
    (key,) = column.parent.mapper.primary_key
    rows = db.execute(select(key, column).where(column > clock.now(), *conditions)).all()
    if moved := [{key.name: name, column.key: moment - step} for name, moment in rows if moment]:
        db.execute(update(column.parent.mapper), moved)


def _limit(db: Session, column: _Column, seconds: float, *conditions: ColumnElement[bool]) -> None:
    latest = clock.after(seconds)
    db.execute(update(column.parent.mapper).where(column > latest, *conditions).values({column: latest}))
