"""Finds what has stopped moving, and repairs it or raises it once.

A check says only what looks wrong now. The rounds keep the time, and count only while they watch: not through a
pause, an outage or a laptop's sleep.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

PREFIX = "watchdog:"


@dataclass(frozen=True)
class Anomaly:
    key: str  # its alarm stands for as long as a check reports this
    grace: float  # seconds for which it must be seen, before it counts as a fault
    title: str = ""
    text: str = ""
    progress: str = ""  # when this changes, the grace period starts again
    ticket_id: int | None = None
    is_listed: bool = True
    repair: Callable[[Session], None] | None = None  # in place of an alarm
