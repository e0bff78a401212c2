"""The one interface that every sandbox offers."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

Listener = Callable[[bytes], None]  # hears output as it comes, perhaps on another thread


class SandboxError(Exception):
    """The sandbox could not run a command. The message names the cause and the fix."""


@dataclass(frozen=True)
class SandboxSpec:
    name: str  # of the turn that owns it, such as "T-7.3"
    files: Path  # mounted at WORKSPACE; holds an empty `.git` folder whenever `git_dir` is set
    git_dir: Path | None  # mounted read-only at WORKSPACE/.git
    scratch: Path  # mounted at SCRATCH, and always writable
    writable: bool  # whether `files` is
    env: Mapping[str, str] = field(default_factory=dict)  # beside the fixed environment
    is_background: bool = False  # its time limit is too long to be what ends it after a crash
    repos: Path | None = None  # mounted read-only at REPOS
    shared: Path | None = None  # mounted at SHARED, and writable
    image: str | None = None  # in place of the usual one, where the engine has images


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr as a terminal would show them, cut to head and tail
    exit_code: int | None  # none if a limit ended it
    ended_by: str | None = None  # that limit, such as "the time limit of 600 seconds"
    whole: str = ""  # the output again, cut only past what a file can hold

    @property
    def ending(self) -> str:
        return f"killed by {self.ended_by}" if self.ended_by else f"exit code {self.exit_code}"


class Sandbox(Protocol):
    async def run(self, command: str, seconds: float, listener: Listener | None = None) -> CommandResult:
        """Runs a shell command in WORKSPACE. However it ends, cancellation included, its children die too."""
        ...

    def end(self, reason: str) -> None:
        """Has the running command killed, with that reason in its result."""
        ...

    async def close(self) -> None:
        """Once this returns, nothing that ran in the sandbox can touch its folders."""
        ...


class Network(Protocol):
    """A loopback that sandboxes share, with no way out. They share nothing else."""

    def open(self, spec: SandboxSpec) -> Sandbox: ...

    async def close(self) -> None:
        """Close its sandboxes first."""
        ...


@dataclass(frozen=True)
class Stream:
    output: asyncio.StreamReader
    write: Callable[[bytes], Awaitable[None]]
    errors: Callable[[], str]  # its stderr so far


@runtime_checkable
class VmNetwork(Protocol):
    """A network under another kernel than the daemon's."""

    def run_program(self, argv: list[str]) -> AbstractAsyncContextManager[Stream]:
        """Runs a program on it, out of the commands' reach. Its input starts with an empty line."""
        ...


class Engine(Protocol):
    name: str
    limits: str  # which limits hold on this machine, and by what means

    def open(self, spec: SandboxSpec) -> Sandbox:
        """Starts nothing until the first command."""
        ...

    async def network(self, spec: SandboxSpec) -> Network:
        """`spec` is that of the sandbox which it is made for."""
        ...

    async def existing(self) -> Collection[str]:
        """The names of this installation's sandboxes that could outlive the process that made them."""
        ...

    async def remove(self, names: Collection[str]) -> None: ...

    async def close(self) -> None: ...


def installation_id(data_dir: Path) -> str:
    """Tells this installation's containers and cgroups from everybody else's."""
    return hashlib.sha256(os.fsencode(data_dir.resolve())).hexdigest()[:12]
