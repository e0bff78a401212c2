"""How every process of a host learns that the supervisor is stopping, or has been killed."""

import asyncio
import os
import select
import signal


class ShutdownSignal:
    """A pipe that only the supervisor holds open. Unlike a signal, it reaches orphans, and a kill closes it too."""

    def __init__(self) -> None:
        self._watched, self._held = os.pipe()

    def close(self) -> None:
        """Each child calls this at once. When the supervisor does too, the signal is set."""
        os.close(self._held)

    def is_set(self, within: float | None = 0) -> bool:
        return bool(select.select([self._watched], [], [], within)[0])

    def as_event(self) -> asyncio.Event:
        """Also set by the signals that a terminal or a service manager sends to every process."""
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()

        def stop() -> None:
            loop.remove_reader(self._watched)
            stopping.set()

        loop.add_reader(self._watched, stop)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop)
        if self.is_set():
            stop()
        return stopping
