"""Whether this machine has just slept, or is offline. Neither is the fault of the work that it interrupts.

Like the clock, this is one for the whole process. It notices nothing until a daemon starts watching.
"""

import threading
import time

# After waking, the network can take this long to come back, and connections from before are found dead.
_WAKING_SECONDS = 120


class Availability:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._frozen = 0.0  # what the monotonic clock has counted of all sleep
        self.watch(sleep_seconds=None)

    def watch(self, *, sleep_seconds: float | None, offline_seconds: float = 0) -> None:
        """From now on, something must call `tick` far more often than every `sleep_seconds`."""
        self._sleep_seconds, self._offline_seconds = sleep_seconds, offline_seconds
        # Not `clock.now`: a test that moves that clock means time spent awake.
        self._wall, self._monotonic = time.time(), time.monotonic()
        self._slept = 0.0
        self._woke_at: float | None = None
        self._answered_at = float("-inf")
        self._lost_at: dict[str, float] = {}
        self._is_back = False

    def tick(self) -> float:
        """Returns the seconds awake, from any starting point.

        A suspend stops the monotonic clock on some systems and not on others, so only the wall clock shows it.
        """
        with self._lock:
            wall, monotonic = time.time(), time.monotonic()
            if self._sleep_seconds is not None and wall - self._wall > self._sleep_seconds:
                self._slept += wall - self._wall
                self._frozen += monotonic - self._monotonic
                self._woke_at = monotonic - self._frozen
            self._wall, self._monotonic = wall, monotonic
            return monotonic - self._frozen

    def take_news(self) -> tuple[float, bool]:
        """Since the last call: the seconds slept, and whether the network has come back."""
        self.tick()
        with self._lock:
            news, self._slept, self._is_back = (self._slept, self._is_back), 0, False
            return news

    def lost(self, service: str) -> None:
        """No connection to it could be made."""
        self._lost_at = {service: self.tick(), **self._lost_at}

    def reached(self, service: str) -> None:
        self._is_back = self._is_back or self._offline_for() is not None
        self._lost_at = {name: since for name, since in self._lost_at.items() if name != service}
        self._answered_at = self.tick()

    def away_for(self) -> float | None:
        """For how many seconds failures have been the machine's doing. None if they are not."""
        if self._sleep_seconds is None:
            return None
        if (offline := self._offline_for()) is not None and offline < self._offline_seconds:
            return offline
        now = self.tick()
        return now - self._woke_at if self._woke_at is not None and now - self._woke_at < _WAKING_SECONDS else None

    def _offline_for(self) -> float | None:
        """One service that cannot be reached while another answers is that service's outage."""
        unanswered = [since for since in self._lost_at.values() if since > self._answered_at]
        return self.tick() - min(unanswered) if unanswered else None


AVAILABILITY = Availability()
