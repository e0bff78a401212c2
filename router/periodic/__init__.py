"""What the router does on a timer: a `Task`, such as the watchdog, or a `Poller`, which reads a feed of events.

Each has a leased row, so one router at a time runs it, and what it saves there outlives a restart.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

from tickets.intake.events import Arrival


@dataclass(frozen=True)
class TaskResult:
    again_in: float  # seconds
    state: dict[str, Any] = field(default_factory=dict)  # for the next run
    problem: str | None = None  # what failed, though the rest was done


@runtime_checkable
class Task(Protocol):
    root: str  # the name of its row

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        """What fell due before `floor` is too old to make up. Raises a Failure, after which it is run again."""
        ...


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
