"""Installs the package managers, and the Node version, that a recipe needs and its sandbox lacks."""

from collections.abc import Iterable
from pathlib import Path

from worker.building.recipe import Step

ENV = {"PATH": "$HOME/.tools/bin:$PATH"}


def named_in(commands: Iterable[str]) -> tuple[str, ...]:
    """The tools that these shell commands call."""
    return ()


def steps(tools: Iterable[str]) -> tuple[Step, ...]:
    """The first version that is given for a tool counts."""
    return ()


def prepare(home: Path) -> None:
    """Writes what `steps` run into a new home folder."""
