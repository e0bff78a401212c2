"""The tests' world for a benchmark: a git remote, the fake GitHub and model, and a daemon with its default timing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from tests.support.rig.processes import spawn
from tests.support.rig.world import World


@contextmanager
def scratch_world(kind: Callable[..., Any] = World) -> Iterator[Any]:
    """Not yet started. `start_process` gives the daemon a process of its own, as a measurement needs."""
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        world = kind(Path(folder), monkeypatch)
        world.launch = spawn
        del world.config["timing"]
        world.configure(worker={"sandbox": "bubblewrap"}, budgets={"day": {"tokens": 10**12}})
        try:
            yield world
        finally:
            with redirect_stdout(StringIO()):  # it prints the daemon's log
                world.close()


class Stopwatch:
    """A step of the scripted model that notes when each request reached it."""

    def __init__(self, world: Any, answer: Any) -> None:
        self.answer = answer
        self._world = world
        self._asked_at: SimpleQueue[float] = SimpleQueue()
        world.model.otherwise = self._respond

    def seconds_to_request(self, cause: Callable[[], object]) -> float:
        """From just before `cause` to the one request that follows. Returns once the daemon is at rest."""
        began = time.perf_counter()
        cause()
        seconds = self._asked_at.get(timeout=60) - began
        self._world.settle()
        if not self._asked_at.empty():
            raise RuntimeError("the model was asked twice")
        return seconds

    def _respond(self, _request: Any) -> Any:
        self._asked_at.put(time.perf_counter())
        return self.answer
