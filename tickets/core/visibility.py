"""Which tickets and events one reader may be shown, as conditions for queries."""

from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import ColumnElement, exists, func, or_, true
from sqlalchemy.orm import InstrumentedAttribute

from rules.sources import CONSOLE, chats
from tickets.models.tables import StoredEvent, Subscription, Ticket
from tickets.runs.mounts import PrivateReading


@dataclass(frozen=True)
class Visibility:
    audiences: frozenset[str] | None = None  # such as "github:acme/api" and "slack:C1". None: everything

    @property
    def tickets(self) -> ColumnElement[bool]:
        """A transcript holds all that its ticket has read, so private threads and mounted repositories count too."""
        if self.audiences is None:
            return true()
        # Only the first private thread is recorded, so any other conversation that it follows could be one.
        in_chat = or_(*(Subscription.thread.startswith(f"{each}:") for each in chats()))
        conversations = (Subscription.ticket_id == Ticket.id) & in_chat
        sees_private_threads = self._within(Ticket.private_thread) & ~exists().where(
            conversations, ~self._within(Subscription.thread)
        )
        may_see_all_it_read = Ticket.private_thread.is_(None) | sees_private_threads
        unseen = (PrivateReading.ticket_id == Ticket.id) & PrivateReading.audience.not_in(self.audiences)
        return Ticket.audience.in_(self.audiences) & may_see_all_it_read & ~exists().where(unseen)

    @property
    def events(self) -> ColumnElement[bool]:
        return true() if self.audiences is None else self._within(StoredEvent.thread)

    def covers(self, audience: str) -> bool:
        return self.audiences is None or audience in self.audiences

    def _within(self, thread: InstrumentedAttribute[str] | InstrumentedAttribute[str | None]) -> ColumnElement[bool]:
        audiences = sorted(self.audiences or ())
        # A thread is its audience, a mark, and a number, a commit or a `ts`. A LIKE for each costs ten times as much.
        stems = [f"{each}{mark}" for each in audiences for mark in "#@:"]
        return func.rtrim(thread, "0123456789.abcdef").in_(stems) | thread.in_(audiences)


EVERYTHING = Visibility()


def own_audience(person: str) -> str:
    """Of what someone asks in the console about no repository."""
    return f"{CONSOLE}:~{quote(person, safe='')}"
