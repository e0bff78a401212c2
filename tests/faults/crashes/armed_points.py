"""Crash points that are armed, as files, so that each goes off once however many processes come and go."""

from sqlalchemy.exc import OperationalError

from adapters import crash_points
from tests.faults.crashes.killer import Killer
from tests.faults.crashes.points import Fault


class ArmedPoints:
    def __init__(self, folder, fault):
        self.fault = fault
        self._armed, self._seen, self._struck = folder / "armed", folder / "seen", folder / "struck"
        for each in (self._armed, self._seen, self._struck):
            each.mkdir()

    def arm(self, points):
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

    def install(self):
        """Runs in the process under test."""
        self._killer = Killer()
        crash_points.on_visit = self._on_visit

    def _on_visit(self, point):
        self._killer.note(point)
        (self._seen / point).touch()
        try:
            (self._armed / point).replace(self._struck / point)
        except FileNotFoundError:
            return
        if self.fault is Fault.KILL:
            self._killer.kill()
        dropped = ConnectionError(f"server closed the connection unexpectedly, at {point}")
        raise OperationalError("COMMIT", None, dropped, connection_invalidated=True)
