"""Which repository on GitHub has which name. Rows are filed by name, so they move when a repository does."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, exists, func, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from rules.decisions import Decision
from rules.renames import Rename, moved, moved_event, moved_place
from rules.sources import CONSOLE, GITHUB
from tickets.core import audit, lifecycle
from tickets.db.database import insert_new, lock_name
from tickets.db.live_config import LiveConfig
from tickets.memory.tables import Fact
from tickets.models.states import UNFINISHED, WriteState
from tickets.models.tables import (
    Gate,
    InboxMessage,
    ModelCall,
    Outgoing,
    PeriodicTask,
    Remark,
    RepositoryName,
    StoredEvent,
    Subscription,
    Ticket,
)
from tickets.queue import periodic
from tickets.runs import inbox
from tickets.runs.mounts import PrivateReading

# No account on GitHub starts with an underscore, so nothing can be read or written under this owner.
LOST = "_lost/"

_NOW, _TAKER = aliased(RepositoryName), aliased(RepositoryName)
_RENAMES = (
    select(
        RepositoryName.name,
        _NOW.name,
        exists().where(_TAKER.name == RepositoryName.name, _TAKER.is_current),
        exists().where(func.lower(Ticket.repo) == _NOW.name, Ticket.state.in_(UNFINISHED)),
    )
    .join(_NOW, (_NOW.github_id == RepositoryName.github_id) & _NOW.is_current)
    .where(~RepositoryName.is_current)
    .order_by(RepositoryName.name, _NOW.name)
)
_CURRENT = select(RepositoryName.name, RepositoryName.github_id).where(
    RepositoryName.is_current,
    RepositoryName.github_id.in_(bindparam("ids")) | RepositoryName.name.in_(bindparam("names")),
)
_THREAD_COLUMNS: Sequence[InstrumentedAttribute[Any]] = (
    Ticket.thread,
    Ticket.audience,
    Ticket.private_thread,
    Subscription.thread,
    Gate.thread,
    Remark.thread,
    Outgoing.destination,
    PrivateReading.audience,
    Fact.audience,
)


def refresh(db: Session, live_config: LiveConfig) -> None:
    """Has this process's rules and `[repos]` tables follow every rename that is known."""
    live_config.follow(tuple(Rename(*row) for row in db.execute(_RENAMES)))


def current(db: Session, ids: Collection[int], names: Collection[str]) -> dict[str, int]:
    """By name, the ids of the repositories that have one of these ids or names."""
    return dict(db.execute(_CURRENT, {"ids": list(ids), "names": list(names)}).all())


def is_former(db: Session, name: str) -> bool:
    """Whether a repository has had that name, and none has it now."""
    return set(db.scalars(select(RepositoryName.is_current).where(RepositoryName.name == name))) == {False}


def note(db: Session, github_id: int, name: str, *, was: str | None = None) -> None:
    """Takes GitHub's word for a repository's name. `was` is a name from which GitHub redirects to it."""
    name, was = name.lower(), was or name.lower()
    lock_name(db, "repositories")
    known = current(db, [github_id], [name, was])
    if known.get(name, github_id) != github_id:
        note(db, known[name], f"{LOST}{known[name]}")
    for old in sorted({*(each for each, number in known.items() if number == github_id), *({was} - known.keys())}):
        row = db.get(RepositoryName, (github_id, old))
        if old != name and (row is None or row.is_current):
            db.merge(RepositoryName(github_id=github_id, name=old, is_current=False))
            _move(db, github_id, old, name)
    db.merge(RepositoryName(github_id=github_id, name=name, is_current=True))


def note_first(db: Session, github_id: int, name: str) -> None:
    db.execute(insert_new(db, RepositoryName).values(github_id=github_id, name=name, is_current=True))


def _move(db: Session, github_id: int, old: str, new: str) -> None:
    """A mandate and a gate's content keep the old name: one is immutable, and a digest covers the other."""
    for ticket_id in db.scalars(select(Ticket.id).where(func.lower(Ticket.repo) == old).order_by(Ticket.id)).all():
        ticket = lifecycle.lock(db, ticket_id)
        ticket.repo = new
        ticket.reply_to = ticket.reply_to.model_copy(update={"thread": moved(ticket.reply_to.thread, old, new)})
        audit.record(db, ticket, audit.ROUTER, "repository.renamed", old=old, new=new)
        for message in db.scalars(select(InboxMessage).where(InboxMessage.ticket_id == ticket_id)):
            if place := message.place:
                message.place = place.model_copy(update={"thread": moved(place.thread, old, new)})
        if ticket.state in UNFINISHED and not new.startswith(LOST):
            inbox.note(db, ticket, f"The repository is now called {new}.", wakes=False)
    is_open = Outgoing.state.not_in((WriteState.SENT, WriteState.WITHDRAWN))
    for row in db.scalars(select(Outgoing).where(is_open, _is_in(Outgoing.destination, GITHUB, old))):
        row.write = row.write.model_copy(update={"place": moved_place(row.write.place, new)})  # type: ignore[attr-defined]
    # The repository that has taken the name may have events here already.
    is_its_own = StoredEvent.key.startswith(f"{GITHUB}:{github_id}:") | ~StoredEvent.key.startswith(f"{GITHUB}:")
    waiting = select(StoredEvent).where(StoredEvent.decision.in_((Decision.PENDING, Decision.TRIAGE)), is_its_own)
    for stored in db.scalars(waiting.where(_is_in(StoredEvent.thread, GITHUB, old))):
        stored.content = stored.content and moved_event(stored.content, new)
    _rewrite(db, StoredEvent.thread, old, new, is_its_own | StoredEvent.key.is_(None))
    for column in _THREAD_COLUMNS:
        _rewrite(db, column, old, new)
    db.execute(update(Fact).where(Fact.repo == old).values(repo=new))
    db.execute(update(ModelCall).where(ModelCall.repo == old).values(repo=new))  # or its day's budget starts anew
    _move_feed(db, github_id, old, new)


def _move_feed(db: Session, github_id: int, old: str, new: str) -> None:
    """With its cursor, so that what was said around the rename is still read."""
    feed = db.scalar(select(PeriodicTask).where(PeriodicTask.name == f"{GITHUB}:{old}").with_for_update(key_share=True))
    if feed and (feed.cursor or {}).get("repository", {}).get("id", github_id) == github_id:
        db.execute(delete(PeriodicTask).where(PeriodicTask.name == f"{GITHUB}:{new}"))
        feed.name = f"{GITHUB}:{new}"
    periodic.look_for_children(db)


def _rewrite(db: Session, column: InstrumentedAttribute[Any], old: str, new: str, *only: ColumnElement[bool]) -> None:
    for source in (GITHUB, CONSOLE):
        rewritten = f"{source}:{new}" + func.substr(column, len(f"{source}:{old}") + 1, type_=column.type)
        db.execute(update(column.class_).where(_is_in(column, source, old), *only).values({column: rewritten}))


def _is_in(column: InstrumentedAttribute[Any], source: str, repo: str) -> ColumnElement[bool]:
    stem = f"{source}:{repo}"
    return or_(column == stem, *(column.startswith(stem + mark, autoescape=True) for mark in "#@:"))
