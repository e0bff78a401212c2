"""The `[watchdog]` table."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from router.notifications.settings import Recipient

Span = Annotated[float, Field(gt=0, le=1_000_000, allow_inf_nan=False)]


class WatchdogSettings(BaseModel, extra="forbid", frozen=True):
    channel: Recipient | None = None
    """A Slack channel or member id that gets every alarm, whichever repository it names. It cannot be a shared
    channel."""
    every_seconds: Span = 60
    """The time between two rounds."""
    stalled_minutes: Span | None = None
    """A turn with no progress for this long is restarted, and parked the second time. Unset, it is the longest model
    time-out plus 20. A running tool gets its own time limit on top."""
    queued_minutes: Span = 15
    """How long a ticket may stay queued while a slot is free."""
    host_minutes: Span = 5
    """How long there may be no worker host, or one that takes no work. Keep it longer than a restart."""
    gate_days: Span = 4
    """A gate that waits this long is overdue, and every approver is reminded. Keep it longer than a long weekend."""
    outbox_minutes: Span = 15
    """How long a write may stay unsent."""
    model_minutes: Span = 5
    """How long a model's outage may last. A refused key raises its alarm at once."""
    source_minutes: Span = 30
    """How long a repository or channel may be unreadable, or its events arrive only by polling."""
    silent_days: Span = 7
    """How long a service that is not polled may be silent."""


@dataclass(frozen=True)
class Expectations:
    """What the rest of the config makes normal, and so no fault."""

    slots: int | None  # none if they are the worker hosts'
    model_seconds: float  # the longest that a model may take
    tool_seconds: float  # the longest that a tool, or a set-up before it, may take
    checks_seconds: float  # the longest that one run of the checks may take
    repo_slots: int | None = None
    pushed: frozenset[str] = frozenset()  # the sources that should deliver by webhook or socket
    polled: frozenset[str] = frozenset()
