"""Crash points that are armed, as files, so that each goes off once however many processes come and go."""

import os
import signal

from sqlalchemy.exc import OperationalError

from tests.faults.crashes.points import Fault


class ArmedPoints:
    def __init__(self, folder, fault):
        self.fault = fault
        self._armed, self._seen, self._struck = folder / "armed", folder / "seen", folder / "struck"
        for each in (self._armed, self._seen, self._struck):
            each.mkdir()

    def lay(self, points):
        for point in points:
            (self._armed / point).touch()

    def clear(self):
        for each in self._armed.iterdir():
            each.unlink()

    @property
    def armed(self):
        return {each.name for each in self._armed.iterdir()}

    @property
    def seen(self):
        return {each.name for each in self._seen.iterdir()}

    @property
    def struck(self):
        return {each.name for each in self._struck.iterdir()}

    def on_visit(self, point):
        """Runs in the process under test."""
        (self._seen / point).touch()
        try:
            (self._armed / point).replace(self._struck / point)
        except FileNotFoundError:
            return
        if self.fault is Fault.KILL:
            os.kill(os.getpid(), signal.SIGKILL)
        dropped = ConnectionError(f"server closed the connection unexpectedly, at {point}")
        raise OperationalError("COMMIT", None, dropped, connection_invalidated=True)
