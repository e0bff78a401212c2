"""What the router does on a timer: a `Task`, such as the watchdog, or a `Poller`, which reads a feed of events.

Each has a leased row, so one router at a time runs it, and what it saves there outlives a restart.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, runtime_checkable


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
