"""The rows of periodic tasks. One that is polled is a feed: a repository, a channel or a schedule, with its cursor.

A root feed such as `slack` lists its children, which are named as audiences are: `slack:C00000001`.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, delete, exists, func, select, update
from sqlalchemy.orm import Session

from adapters import clock
from rules.events import Place
from rules.sources import SCHEDULE, services
from tickets.db.database import insert_new
from tickets.db.ledger import Work, announce
from tickets.models.tables import PeriodicTask, Subscription
from tickets.queue import leases
from tickets.queue.leases import Lease

_OF_ROOT = select(PeriodicTask).where(PeriodicTask.root == bindparam("root")).order_by(PeriodicTask.due_at)


def start(db: Session, roots: Collection[str]) -> None:
    """After a start every task is due, and counts as behind until it has run."""
    now = clock.now().replace(microsecond=0)  # sources date their events in whole seconds
    for root in roots:
        db.execute(insert_new(db, PeriodicTask).values(name=root, root=root, started_at=now, read_until=now))
    db.execute(update(PeriodicTask).values(due_at=now, attempts=0, is_behind=PeriodicTask.root.in_(roots)))
    db.execute(update(PeriodicTask).where(PeriodicTask.root.not_in(roots)).values(error=None))


def hurry(db: Session, root: str) -> None:
    """For when something may have been missed."""
    db.execute(update(PeriodicTask).where(PeriodicTask.root == root).values(due_at=clock.now(), is_behind=True))
    announce(db, Work.PERIODIC)


def look_for_children(db: Session) -> None:
    """After a change of policy, which may name other repositories, channels and schedules."""
    concerned = PeriodicTask.name.in_(services()) | (PeriodicTask.root == SCHEDULE)
    db.execute(update(PeriodicTask).where(concerned, PeriodicTask.error.is_(None)).values(due_at=clock.now()))
    announce(db, Work.PERIODIC)


def claim(db: Session, root: str, limit: int, seconds: float) -> list[Lease[PeriodicTask]]:
    return leases.claim(db, PeriodicTask, _OF_ROOT, limit, seconds, root=root)


def keep_children(db: Session, root: PeriodicTask, names: Collection[str]) -> None:
    """A new child starts where its root last looked, so that a DM begun during an outage is not missed."""
    known = set(db.scalars(select(PeriodicTask.name).where(PeriodicTask.root == root.name, PeriodicTask.id != root.id)))
    db.execute(delete(PeriodicTask).where(PeriodicTask.name.in_(known - set(names))))
    since = root.read_until
    for name in sorted(set(names) - known):
        db.add(PeriodicTask(name=name, root=root.name, started_at=since, read_until=since, is_behind=root.is_behind))
    announce(db, Work.PERIODIC)


def count_children(db: Session, root: str) -> int:
    return db.scalar(select(func.count()).where(PeriodicTask.root == root, PeriodicTask.name != root)) or 0


def may_hold_news(db: Session, ticket_id: int) -> bool:
    """Whether a stop could have been said in the ticket's threads while the daemon was down."""
    threads = db.scalars(select(Subscription.thread).where(Subscription.ticket_id == ticket_id))
    names = {name for thread in threads for place in [Place(thread=thread)] for name in (place.source, place.audience)}
    return bool(db.scalar(select(exists().where(PeriodicTask.name.in_(names), PeriodicTask.is_behind))))


def failing(db: Session) -> Sequence[PeriodicTask]:
    return db.scalars(select(PeriodicTask).where(PeriodicTask.error.is_not(None)).order_by(PeriodicTask.name)).all()
