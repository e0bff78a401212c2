"""What the router needs of a place where people ask for work, such as GitHub or Slack.

To add one, give it a line in `rules.sources.SOURCES`, and a folder here of the same name. The folder's `source` module
has a function `connect(router, settings, secrets)` that returns its `Source`.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from starlette.routing import Route

from router.failures import Refused
from router.http.intake import Intake
from router.passages import Excerpt, Passage, Sift
from router.send_attempt import Attempt
from rules.events import Event
from rules.facts import BackgroundOf, Fact, OwnLogin
from tickets.intake.events import Arrival
from tickets.models.writes import Receipt, ThreadWrite
from tickets.queue.downtime import DowntimeMonitor


@dataclass(frozen=True)
class PollPosition:
    name: str  # "github", or a child such as "github:acme/api"
    since: datetime  # when the last read that succeeded began, but no earlier than `floor`
    floor: datetime  # what is dated earlier is history, or too old to catch up on, and is not stored
    cursor: dict[str, Any]  # whatever the last poll left
    is_behind: bool = False  # after a start, a reconnection or a failure


@dataclass(frozen=True)
class PollResult:
    """Commits as a whole. Arrivals that are already stored, by any transport, are passed over."""

    again_in: float  # seconds
    arrivals: Sequence[Arrival] = ()
    cursor: dict[str, Any] = field(default_factory=dict)
    children: Collection[str] | None = None  # of a root: the names of all that it should have
    is_partial: bool = False  # more is waiting, so the feed is still behind
    problem: str | None = None  # what could not be read, though the rest was
    on_news: Callable[[Sequence[Arrival]], None] | None = None  # told afterwards which arrivals were new


class Poller(Protocol):
    root: str  # the name of its first feed, which lists the others

    async def read(self, position: PollPosition) -> PollResult:
        """Raises a Failure, after which the same position is read again."""
        ...


@dataclass(frozen=True)
class OpenedThread:
    """A thread that is about to be read afresh, just before a write leaves."""

    # The messages since a time that the ledger may lack. The number is of a pull request whose closing is news too.
    read: Callable[[datetime, int | None], Awaitable[list[Arrival]]]
    closed_at: datetime | None = None  # if a person has closed it


@dataclass(frozen=True)
class ImageLink:
    id: str  # a file's, or an address
    name: str
    # Returns None if it turns out to be no image, and raises a Failure. There is none for an image on another's host.
    download: Callable[[], Awaitable[bytes | None]] | None
    is_certain: bool = True  # false for a file that may be of another kind


class Source(ABC):
    """Only `send` and `find` are required."""

    # Whether `send` awaits `attempt.last_check` itself, once it has connected.
    makes_last_check = False
    # Whether it delivers events to us, and whether we ask for them. The watchdog expects each to go on.
    is_pushed = False
    is_polled = False
    # An address whose `Date` header tells the time.
    clock_url: str | None = None

    def routes(self, intake: Intake) -> list[Route]:
        """Its webhooks. They are open to anyone, so each checks its own signature."""
        return []

    def listen(self, intake: Intake, monitor: DowntimeMonitor) -> Coroutine[None, None, None] | None:
        """What takes deliveries over a connection that we open, until it is cancelled."""
        return None

    def pollers(self) -> list[Poller]:
        return []

    async def look_up(self, fact: Fact) -> str:
        """Answers what the rules ask about its accounts and places. Raises a Failure."""
        if isinstance(fact, OwnLogin):
            return ""
        raise Refused(f"{fact.source} cannot tell")

    async def open_thread(self, thread: str) -> OpenedThread | None:
        """None if there is nothing to read. A source that can lose a delivery must read, or it may miss a stop."""
        return None

    def has_thread_before(self, event: Event) -> bool:
        """Whether anything can have been said before it in its thread, as far as the event itself tells."""
        return False

    async def thread_before(self, asked: BackgroundOf, sift: Sift) -> list[Excerpt]:
        """Raises a Failure."""
        return []

    def images_in(self, event: Event, passage: Passage) -> list[ImageLink]:
        """Of a message in the event's thread. It may parse a long text."""
        return []

    @abstractmethod
    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        """Makes one attempt to post. Raises a Failure."""

    @abstractmethod
    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        """None only if posting again is safe. A look-up that fails raises a Failure."""

    async def close(self) -> None:
        return
