"""Imported once, by the process that the hosts of `--fleet` are forked from."""

import tests.rig.split  # noqa: F401
from signalbox.fleet.preloading import preload

preload()
