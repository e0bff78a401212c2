"""No crash point goes without a scenario. Each scenario checks for itself that it reaches the points it names."""

from importlib import import_module
from pkgutil import iter_modules

from tests.faults import crashes
from tests.faults.crashes.points import Fault, Targets, every_point

NEVER_PASSED = Targets(
    commits="require_lease",  # it writes nothing
    tools="mcp",  # a server's tools go by their own names, and notes__search stands for them
)


def test_every_crash_point_has_a_scenario():
    files = (each.name for each in iter_modules(crashes.__path__) if each.name.startswith("test_"))
    members = (each for name in files for each in vars(import_module(f"{crashes.__name__}.{name}")).values())
    visited = {point for each in members if hasattr(each, "targets") for point in each.targets.points(Fault.KILL)}
    assert visited - {"notes__search.after_run"} == every_point() - NEVER_PASSED.points(Fault.KILL)
