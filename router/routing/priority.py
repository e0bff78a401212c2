"""Commands are routed first, each after what is before it in its thread. A stop does not wait long even for that."""

import time

from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from adapters import clock
from rules.decisions import Decision
from tickets.db.ledger import Work, announce
from tickets.intake import events
from tickets.intake.priorities import IS_WAITING_COMMAND, Priority
from tickets.models.columns import Moment
from tickets.models.states import UNFINISHED, EventWait
from tickets.models.tables import StoredEvent, Subscription, Ticket
from tickets.queue import leases

_MOST_COMMANDS = 64
# A stop waits for so many earlier messages of its thread, and for so long if one's look-up is slow.
_FEW, _PATIENCE_SECONDS = 3, 2

_NOW = bindparam("now", type_=Moment)
_DUE = select(StoredEvent.id, StoredEvent.thread, StoredEvent.priority).where(
    IS_WAITING_COMMAND, StoredEvent.priority > Priority.REPEATED, StoredEvent.due_at <= _NOW
)
_COMMANDS = _DUE.order_by(StoredEvent.priority.desc(), StoredEvent.id).limit(_MOST_COMMANDS)
_NEWEST_STOPS = _DUE.where(StoredEvent.priority >= Priority.STOP).order_by(StoredEvent.id.desc()).limit(4)
_STOPS = _DUE.where(StoredEvent.priority >= Priority.STOP, ~StoredEvent.waits_for(EventWait.RETRY))

_BEFORE = select(events.EARLIER.id).where(events.IS_EARLIER, events.EARLIER.decision == Decision.PENDING)
_PASSING = select(StoredEvent).where(
    StoredEvent.id.in_(bindparam("ids")),
    StoredEvent.decision == Decision.PENDING,
    exists().where(
        Subscription.thread == StoredEvent.thread, Subscription.ticket_id == Ticket.id, Ticket.state.in_(UNFINISHED)
    ),
    ~_BEFORE.exists()
    | _BEFORE.offset(_FEW).limit(1).scalar_subquery().is_not(None)
    | (
        _BEFORE.where(events.EARLIER.lease_until > _NOW).exists()
        & (StoredEvent.received_at < bindparam("lately", type_=Moment))
    ),
)
# Deliveries share a commit only if they had to wait for one, which tells a flood better than any fixed rate.
_SAMPLE, _MOST_COMMITS, _WITHIN_SECONDS = 32, 4, 0.5
_PAUSE_SECONDS = 0.1
# However long a flood lasts, routing takes a group this often.
_LONGEST_WAIT_SECONDS = 1
# However many stops come, or however slow their look-ups are, other events get every second such spell.
_SPELL_SECONDS = 3


def first(db: Session, limit: int) -> list[StoredEvent]:
    """What to route for the sake of the commands that wait, locked."""
    now = {"now": clock.now()}
    commands = list(db.execute(_COMMANDS, now))
    if not commands:
        return []
    if len(commands) == _MOST_COMMANDS:  # a flood of strangers' stops, and a teammate's may have just come
        commands[:0] = db.execute(_NEWEST_STOPS, now)
    stops = [each.id for each in commands if each.priority >= Priority.STOP]
    passing = leases.free(db, StoredEvent, _PASSING, len(stops), ids=stops, lately=clock.after(-_PATIENCE_SECONDS))
    by_id = {each.id: each for each in passing}
    # An earlier stop of a thread may yet be obeyed first, but nothing else of it is worth a slot.
    threads = {each.thread for each in commands} - {each.thread for each in passing}
    heads = {each.thread: each for each in events.next_in(db, threads)}
    chosen = (by_id.get(each.id) or heads.get(each.thread) for each in commands)
    return list(dict.fromkeys(filter(None, chosen)))[:limit]


def threads_with_stops(db: Session) -> set[str | None]:
    """Not those of stops whose look-up has failed, which may take hours."""
    return {each.thread for each in db.execute(_STOPS.limit(_MOST_COMMANDS), {"now": clock.now()})}


class Throttle:
    """Ordinary events give way to a stop, and to deliveries that queue up to be stored: GitHub sends none twice."""

    def __init__(self) -> None:
        self._routed_at = self._looks_again_at = 0.0
        self._stops_since: float | None = None

    def gives_way_to_stop(self, db: Session, thread: str | None = None) -> bool:
        """For an event of `thread`. What is before a stop in its own thread must go on."""
        if not (threads := threads_with_stops(db)):
            self._stops_since = None
            return False
        now = time.monotonic()
        since = self._stops_since = self._stops_since or now
        spell, spent = divmod(now - since, _SPELL_SECONDS)
        if spell % 2 or thread in threads:
            return False
        announce(db, Work.ROUTING, _SPELL_SECONDS - spent)
        return True

    def must_wait(self, db: Session) -> bool:
        """If so, routing is woken when it is time to ask again."""
        now = time.monotonic()
        if now >= self._looks_again_at:
            if now >= self._routed_at + _LONGEST_WAIT_SECONDS or not _is_flooded(db):
                self._routed_at = now
                return False
            self._looks_again_at = now + _PAUSE_SECONDS
        announce(db, Work.ROUTING, self._looks_again_at - now)
        return True


def _is_flooded(db: Session) -> bool:
    times = events.last_received(db, _SAMPLE)
    is_crowded = len(times) == _SAMPLE and len(set(times)) <= _MOST_COMMITS
    return is_crowded and clock.after(-_WITHIN_SECONDS) < times[-1] <= clock.now()
