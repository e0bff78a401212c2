"""Which ticket gets the next free slot."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum

from sqlalchemy import Integer, bindparam, case, exists, func, or_, select
from sqlalchemy.orm import Session

from adapters import clock
from tickets.models.columns import Moment
from tickets.models.states import JobKind, JobState, TicketState
from tickets.models.tables import InboxMessage, Job, Ticket
from tickets.queue import leases


class Rank(IntEnum):
    RESCUED = 0  # the slot was its own until its worker died
    FOLLOW_UP = 1
    CARRYING_ON = 2
    NEW = 3


_AWAITS_CHECKOUT = exists().where(Job.ticket_id == Ticket.id, Job.kind == JobKind.CHECKOUT, Job.state == JobState.OPEN)
IS_READY = Ticket.state.in_((TicketState.QUEUED, TicketState.RUNNING)) & ~_AWAITS_CHECKOUT

_NOW = bindparam("now", type_=Moment)
_IS_OURS = leases.in_reach(Ticket.id, None)
_REPO = func.lower(Ticket.repo).label("repo")
_WAS_WRITTEN_TO = exists().where(
    InboxMessage.ticket_id == Ticket.id, InboxMessage.wakes, InboxMessage.amends, ~InboxMessage.is_read
)
_RANK = case(
    (Ticket.state == TicketState.RUNNING, Rank.RESCUED.value),
    (Ticket.epoch == 0, Rank.NEW.value),
    (_WAS_WRITTEN_TO, Rank.FOLLOW_UP.value),
    else_=Rank.CARRYING_ON.value,
)
# The first few of each repository on each host, so that no long queue hides a ticket that could start.
_PLACED = (
    select(
        *(Ticket.id, Ticket.key, Ticket.epoch, _REPO, Ticket.host, Ticket.mid_turn, Ticket.due_at, Ticket.updated_at),
        Ticket.attempts,
        _RANK.label("rank"),
        func.row_number()
        .over(partition_by=(_REPO, Ticket.host), order_by=(_RANK, Ticket.due_at, Ticket.id))
        .label("place"),
    )
    .where(IS_READY, _IS_OURS, ~leases.IS_PAUSED, Ticket.due_at <= _NOW)
    .where(or_(Ticket.lease_until.is_(None), Ticket.lease_until <= _NOW))
    .subquery()
)
_WAITING = select(*(each for each in _PLACED.c if each.name != "place")).where(
    _PLACED.c.place <= bindparam("depth", type_=Integer)
)
_RUNNING = select(_REPO, Ticket.host).where(Ticket.state == TicketState.RUNNING, Ticket.lease_until > _NOW, _IS_OURS)


@dataclass(frozen=True)
class Ready:
    id: int
    key: str
    epoch: int
    repo: str | None
    host: str | None  # that has its workspace
    mid_turn: bool
    due_at: datetime
    updated_at: datetime
    rank: int
    attempts: int = 0


@dataclass
class Scheduler:
    waiting: list[Ready]
    by_repo: Counter[str | None] = field(default_factory=Counter)  # turns under way
    by_host: Counter[str | None] = field(default_factory=Counter)

    def in_order(self, repo_slots: int) -> Iterator[Ready]:
        """By rank, then the repository with the fewest turns, then age. Call `start` for each one that is taken."""
        heap = [(self._urgency(ticket), ticket) for ticket in self.waiting]
        heapq.heapify(heap)
        while heap:
            urgency, ticket = heapq.heappop(heap)
            if ticket.repo and self.by_repo[ticket.repo] >= repo_slots:
                continue
            if urgency == self._urgency(ticket):
                yield ticket
            else:
                heapq.heappush(heap, (self._urgency(ticket), ticket))

    def start(self, ticket: Ready, host: str | None = None) -> None:
        self.by_repo[ticket.repo] += 1
        self.by_host[host] += 1

    def _urgency(self, ticket: Ready) -> tuple[int, int, datetime, int]:
        return ticket.rank, self.by_repo[ticket.repo], ticket.due_at, ticket.id


def read(db: Session, depth: int) -> Scheduler:
    """Holds enough tickets to fill `depth` slots."""
    now = clock.now()
    found = Scheduler([Ready(**row) for row in db.execute(_WAITING, {"now": now, "depth": depth}).mappings()])
    if found.waiting:
        for repo, host in db.execute(_RUNNING, {"now": now}):
            found.by_repo[repo] += 1
            found.by_host[host] += 1
    return found


def share_of(slots: int, configured: int | None) -> int:
    """How many of `slots` one repository may hold."""
    return configured or max(slots - 1, 1)
