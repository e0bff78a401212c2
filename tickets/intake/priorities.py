"""How far ahead of other events a command is routed. It is decided at intake, so with no look-up and no parsing."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

from sqlalchemy import bindparam, exists, func, literal_column, select
from sqlalchemy.orm import Session

from rules.decisions import Decision
from rules.events import Event
from rules.text.commands import Verb
from rules.text.heuristics import apparent_command
from tickets.models.tables import StoredEvent


class Priority(IntEnum):
    """Stored. A sender is known once a ticket has heard them, or if GitHub says that they belong to the repository."""

    NONE = 0
    REPEATED = 1  # from a sender with many waiting
    COMMAND = 2
    KNOWN_COMMAND = 3
    STOP = 4
    KNOWN_STOP = 5


# One sender's commands that may wait at their full priority. Stops are counted apart.
_MOST_WAITING, _MOST_WAITING_IF_KNOWN = 3, 50

# Spelt out, because a database uses a partial index only if it can see that the condition implies the index's.
IS_WAITING_COMMAND = (StoredEvent.priority > literal_column("0")) & (StoredEvent.decision == Decision.PENDING)
_WAITING = (
    select(StoredEvent.sender, StoredEvent.priority, func.count())
    .where(IS_WAITING_COMMAND, StoredEvent.priority > Priority.REPEATED, StoredEvent.sender.in_(bindparam("senders")))
    .group_by(StoredEvent.sender, StoredEvent.priority)
)
_WAS_HEARD = select(
    exists().where(
        StoredEvent.sender == bindparam("sender"),
        StoredEvent.decision.in_((Decision.OPENED, Decision.FORWARDED, Decision.COMMAND)),
        StoredEvent.ticket_id.is_not(None),
    )
)


def of(db: Session, events: Sequence[tuple[Event | None, bool]]) -> list[Priority]:
    """Each event comes with whether its service vouches for its sender."""
    commands = [(event, apparent_command(event) if event else None, is_vouched) for event, is_vouched in events]
    senders = {event.sender.login for event, command, _ in commands if event and command}
    if not senders:
        return [Priority.NONE] * len(events)
    heard = {sender for sender in senders if db.scalar(_WAS_HEARD, {"sender": sender})}
    waiting: Counter[tuple[str | None, bool]] = Counter()
    for sender, priority, count in db.execute(_WAITING, {"senders": list(senders)}):
        waiting[sender, priority >= Priority.STOP] += count
    found = []
    for event, command, is_vouched in commands:
        if event is None or command is None:
            found.append(Priority.NONE)
            continue
        sender, is_stop = event.sender.login, command.verb is Verb.STOP
        is_known = is_vouched or sender in heard
        waiting[sender, is_stop] += 1
        if waiting[sender, is_stop] > (_MOST_WAITING_IF_KNOWN if is_known else _MOST_WAITING):
            found.append(Priority.REPEATED)
        else:
            found.append(Priority((Priority.STOP if is_stop else Priority.COMMAND) + is_known))
    return found
