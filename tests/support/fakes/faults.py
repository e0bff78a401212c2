"""Failures and pauses that a test plants in a fake server."""

import re
import threading
from dataclasses import dataclass, field

from signalbox.demo.serving import Response

DROP = None  # as a response: close the connection without answering


@dataclass
class Fault:
    method: str
    path: str
    response: Response | None
    times: float
    after_accepting: bool
    containing: str
    hits: int = 0

    def strikes(self, request):
        fits = request.method == self.method and re.search(self.path, request.path)
        if not fits or self.containing not in str(request.body) or self.hits >= self.times:
            return False
        self.hits += 1
        return True

    def clear(self):
        self.times = 0


@dataclass
class Pause:
    """Holds a request until the test lets it go."""

    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def hold(self):
        self.reached.set()
        self.released.wait(120)

    def wait_until_reached(self):
        assert self.reached.wait(60), "the paused request never came"

    def release(self):
        self.released.set()


def error(status, message, **headers):
    return Response(status, {"message": message}, {name.replace("_", "-"): value for name, value in headers.items()})
