"""Reading what no webhook brings: polling, catching up after an outage, and schedules."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from tickets.intake.events import Arrival


@dataclass(frozen=True)
class PollPosition:
    name: str  # "github", or a child such as "github:acme/api"
    since: datetime  # when the last read that succeeded began, but no earlier than `floor`
    floor: datetime  # what is dated earlier is history, or too old to catch up on, and is not stored
    cursor: dict[str, Any]  # whatever the last reading left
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
    root: str

    async def read(self, position: PollPosition) -> PollResult:
        """Raises a Failure, after which the same position is read again."""
        ...
