"""The one source of wall-clock time, so that tests can move it.

It is the machine's, until `set_within` is told the time. From then on no step of the machine's clock moves it.
"""

import time
from datetime import UTC, datetime, timedelta

# One that nobody sets, and that runs on while the machine sleeps. On macOS the monotonic one does.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
# Less than this is no disagreement.
_SLACK_SECONDS = 0.25

_origin: float | None = None


def now() -> datetime:
    return datetime.fromtimestamp(timestamp(), UTC)


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def timestamp() -> float:
    machine = time.time()
    if _origin is None:
        return machine
    steady = _origin + uptime()
    return machine if abs(machine - steady) <= _SLACK_SECONDS else steady


def uptime() -> float:
    return time.clock_gettime(_STEADY)


def machine_origin() -> float:
    """A clock's origin is its time less the uptime. It changes only if that clock is set."""
    return time.time() - uptime()


def origin() -> float:
    return timestamp() - uptime()


def set_within(earliest: float, latest: float) -> None:
    """Takes the bounds of the right origin. The machine's clock is preferred, and then no change."""
    global _origin
    known = (each for each in (machine_origin(), _origin) if each is not None)
    _origin = next((each for each in known if earliest - _SLACK_SECONDS <= each <= latest + _SLACK_SECONDS), earliest)


def follow_machine() -> None:
    global _origin
    _origin = None
