"""The `[watchdog]` table."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from router.notifications.settings import Recipient

Span = Annotated[float, Field(gt=0, le=1_000_000, allow_inf_nan=False)]


class WatchdogSettings(BaseModel, extra="forbid", frozen=True):
    channel: Recipient | None = None  # alarms are posted there, whatever they concern
    every_seconds: Span = 60
    # Unset: 20 more than the longest model time-out. Shorter than a slow reply, and healthy turns are restarted.
    stalled_minutes: Span | None = None
    queued_minutes: Span = 15
    host_minutes: Span = 5  # longer than a restart
    gate_days: Span = 4  # longer than a long weekend
    outbox_minutes: Span = 15
    model_minutes: Span = 5
    source_minutes: Span = 30
    silent_days: Span = 7


@dataclass(frozen=True)
class Normal:
    """What the rest of the config makes normal, and so no fault."""

    slots: int | None  # none if they are the worker hosts'
    model_seconds: float  # the longest that a model may take
    tool_seconds: float  # the longest that a tool, or a set-up before it, may take
    checks_seconds: float  # the longest that one run of the checks may take
    repo_slots: int | None = None
    pushed: frozenset[str] = frozenset()  # the sources that should deliver by webhook or socket
    polled: frozenset[str] = frozenset()
