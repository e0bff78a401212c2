import pytest

pytest.register_assert_rewrite("tests.faults.crashes.world")

from tests.faults.crashes.points import Fault, Targets  # noqa: E402
from tests.faults.crashes.world import CrashingWorld  # noqa: E402
from tests.support.rig.parts import program  # noqa: E402


@pytest.fixture
def crashing(_sealed_environment, request, tmp_path, monkeypatch):
    """A world that is not yet started. `points.visiting` says where it fails, and how."""
    program("bwrap")
    world = CrashingWorld(tmp_path, monkeypatch, *getattr(request, "param", (Fault.KILL, Targets())))
    yield world
    world.close()
    world.check_visits()
