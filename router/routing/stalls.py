"""Letting a thread go on past an event whose look-up fails, wherever the order cannot matter."""

from sqlalchemy.orm import Session

from rules.commands import Verb
from rules.decisions import Verdict
from rules.events import Event
from tickets import events, leases
from tickets.schema import StoredEvent

# Only in case its release is lost: it is woken when what it waits for is settled.
_RECHECK_SECONDS = 60


class MustWait(Exception):
    """Raised, so that whatever routing had done to the event is undone."""

    def __init__(self, earlier: StoredEvent) -> None:
        super().__init__(earlier.name)


def keep_order(db: Session, stored: StoredEvent, event: Event, verdict: Verdict) -> None:
    """Each person's messages stay in order, and no approval passes an objection. A stop passes everything."""
    command = verdict.command
    verb = command.verb if command and verdict.tickets and not (command.mistyped or verdict.observed) else None
    for earlier in events.stalled_before(db, stored):
        assert earlier.content
        if verb is Verb.STOP:
            _overtake(db, earlier, stored)
        elif earlier.content.sender.identity == event.sender.identity or (
            verb is Verb.APPROVE and events.may_object(earlier)
        ):
            raise MustWait(earlier)


def wait_in_line(db: Session, lease: leases.Lease[StoredEvent], earlier: str) -> None:
    stored = leases.hold(db, lease)
    stored.reason, stored.attempts = f"{events.IN_LINE}{earlier}, whose look-up fails", stored.attempts - 1
    leases.postpone(stored, _RECHECK_SECONDS)


def _overtake(db: Session, earlier: StoredEvent, stop: StoredEvent) -> None:
    """Routed later, what was said before the stop would start the work again."""
    if not events.may_object(earlier, "stop") and (row := leases.locked(db, StoredEvent, earlier.id)):
        events.set_aside(db, row, f"its look-up was still failing when {stop.name} stopped the work")
