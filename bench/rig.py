"""The tests' world for a benchmark: a git remote, the fake GitHub and model, and a daemon with its default timing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from tests.rig.world import World


@contextmanager
def scratch_world(kind: Callable[..., Any] = World) -> Iterator[Any]:
    """Not yet started. `start_process` gives the daemon a process of its own, as a measurement needs."""
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        world = kind(Path(folder), monkeypatch)
        del world.config["timing"]
        world.configure(worker={"sandbox": "bubblewrap"})
        try:
            yield world
        finally:
            with redirect_stdout(StringIO()):  # it prints the daemon's log
                world.close()
