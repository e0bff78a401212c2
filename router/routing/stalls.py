"""While an event's look-up fails, its thread waits behind it. Only a stop passes."""

import re

from sqlalchemy.orm import Session

from rules.commands import Verb
from rules.decisions import Verdict
from tickets import events, leases
from tickets.schema import StoredEvent

# Only in case its release is lost: it is woken when what it waits for is settled.
_RECHECK_SECONDS = 60


class MustWait(Exception):
    """Raised, so that whatever routing had done to the event is undone."""

    def __init__(self, earlier: StoredEvent) -> None:
        super().__init__(earlier.name)


def keep_order(db: Session, stored: StoredEvent, verdict: Verdict) -> None:
    command = verdict.command
    is_stop = command and command.verb is Verb.STOP and verdict.tickets and not (command.mistyped or verdict.observed)
    for earlier in events.stalled_before(db, stored):
        if not is_stop:
            raise MustWait(earlier)
        _overtake(db, earlier, stored)


def wait_in_line(db: Session, lease: leases.Lease[StoredEvent], earlier: str) -> None:
    stored = leases.hold(db, lease)
    stored.reason, stored.attempts = f"{events.IN_LINE}{earlier}, whose look-up fails", stored.attempts - 1
    leases.postpone(stored, _RECHECK_SECONDS)


def _overtake(db: Session, earlier: StoredEvent, stop: StoredEvent) -> None:
    """Routed later, what was said before the stop would start the work again."""
    # In Slack, even telling a command from talk can take a look-up, so whatever might be a stop is kept.
    may_be_stop = earlier.content and re.search(r"\bstop\b", earlier.content.text, re.IGNORECASE)
    if not may_be_stop and (row := leases.locked(db, StoredEvent, earlier.id)):
        events.set_aside(db, row, f"its look-up was still failing when {stop.name} stopped the work")
