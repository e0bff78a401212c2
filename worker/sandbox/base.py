"""The one interface that every sandbox offers."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

WORKSPACE = "/workspace"
SCRATCH = "/scratch"


class SandboxError(Exception):
    """The sandbox could not run a command. The message names the cause and the fix."""


@dataclass(frozen=True)
class SandboxSpec:
    name: str  # of the turn that owns it, such as "T-7.3"
    files: Path  # mounted at WORKSPACE; holds an empty `.git` folder whenever `git_dir` is set
    git_dir: Path | None  # mounted read-only at WORKSPACE/.git
    scratch: Path  # mounted at SCRATCH, and always writable
    writable: bool  # whether `files` is


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr together, cut to head and tail
    exit_code: int | None  # none if a limit ended it
    ended_by: str | None = None  # that limit, such as "the time limit of 600 seconds"
    whole: str = ""  # the output again, cut only past what a file can hold


class Sandbox(Protocol):
    async def run(self, command: str, seconds: float) -> CommandResult:
        """Runs a shell command in WORKSPACE. However it ends, cancellation included, its children die too."""
        ...

    async def close(self) -> None:
        """Once this returns, nothing that ran in the sandbox can touch its folders."""
        ...


class Engine(Protocol):
    name: str
    limits: str  # which limits hold on this machine, and by what means

    def open(self, spec: SandboxSpec) -> Sandbox:
        """Starts nothing until the first command."""
        ...

    async def existing(self) -> Collection[str]:
        """The names of this installation's sandboxes that could outlive the process that made them."""
        ...

    async def remove(self, names: Collection[str]) -> None: ...

    async def close(self) -> None: ...
