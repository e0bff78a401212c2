"""Ordinary events give way to a stop, and to deliveries that queue up to be stored: GitHub sends none twice."""

import time

from sqlalchemy.orm import Session

from adapters import clock
from router.routing import priority
from tickets.db.ledger import Work, announce
from tickets.intake import events

# Deliveries share a commit only if they had to wait for one, which tells a flood better than any fixed rate.
_SAMPLE, _MOST_COMMITS, _WITHIN_SECONDS = 32, 4, 0.5
_PAUSE_SECONDS = 0.1
# However long a flood lasts, routing takes a group this often.
_LONGEST_WAIT_SECONDS = 1
# However many stops come, or however slow their look-ups are, other events get every second such spell.
_SPELL_SECONDS = 3


class Pacer:
    def __init__(self) -> None:
        self._routed_at = self._looks_again_at = 0.0
        self._stops_since: float | None = None

    def gives_way_to_stop(self, db: Session, thread: str | None = None) -> bool:
        """For an event of `thread`. What is before a stop in its own thread must go on."""
        if not (threads := priority.threads_with_stops(db)):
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
