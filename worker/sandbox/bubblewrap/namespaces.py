"""A network namespace that several bubblewrap commands share. It has loopback and nothing else."""

import asyncio
import os
import shutil
from asyncio.subprocess import PIPE
from contextlib import suppress

from adapters.text import one_line
from worker.sandbox.base import SandboxError
from worker.sandbox.bubblewrap.mounts import PATH

# Commands get user namespaces below this one, so they have no power over the network that it owns.
_KINDS = ("user", "net")
_MAKER = ("--unshare-user", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/")
_SECONDS = 30


class Namespaces:
    """Held by descriptors and not by a process, so they go with the daemon and no process id can be mistaken."""

    def __init__(self) -> None:
        self._nsenter = shutil.which("nsenter") or shutil.which("nsenter", path=PATH)
        self._descriptors: dict[str, int] = {}

    async def create(self, bubblewrap: str) -> None:
        if self._nsenter is None:
            raise SandboxError("egress and background commands need nsenter; install the util-linux package")
        argv = (bubblewrap, *_MAKER, "/bin/sh", "-c", "echo $$; read -r _")
        try:
            maker = await asyncio.create_subprocess_exec(*argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, env={}, cwd="/")
            assert maker.stdin and maker.stdout
            try:
                with suppress(ValueError):
                    pid = int(await asyncio.wait_for(maker.stdout.readline(), _SECONDS))
                    for kind in _KINDS:
                        self._descriptors[kind] = os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
            finally:
                maker.stdin.close()
                _, errors = await asyncio.wait_for(maker.communicate(), _SECONDS)
            if not self._descriptors:
                raise OSError(one_line(errors.decode(errors="replace"), 300))
        except OSError as error:
            raise SandboxError(f"bubblewrap could not make a network ({error}); allow it user namespaces") from error

    def enter_command(self) -> list[str]:
        """Runs the program that follows it inside. By path, so that the command inherits no descriptor."""
        if not (self._nsenter and len(self._descriptors) == len(_KINDS)):
            raise SandboxError("the sandbox's network is closed; open a new one")
        held = (f"--{kind}=/proc/{os.getpid()}/fd/{number}" for kind, number in self._descriptors.items())
        return [self._nsenter, *held, "--preserve-credentials", "--"]

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
