"""`sandbox = "bubblewrap"`: each command gets fresh Linux namespaces, and the host's tools read-only."""

import asyncio
import re
import shlex
import shutil
import signal
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from adapters.disk import MB
from adapters.text import one_line
from worker.files import WORKSPACE
from worker.sandbox.base import CommandResult, Network, Sandbox, SandboxError, SandboxSpec, installation_id
from worker.sandbox.bubblewrap.cgroups import Cgroup, usable_cgroup
from worker.sandbox.bubblewrap.mounts import PATH, made_up_files, system_mounts, workspace_mounts
from worker.sandbox.bubblewrap.namespaces import Namespaces
from worker.sandbox.limits import Limits
from worker.sandbox.probe import try_out
from worker.sandbox.process import open_pipe, run_process
from worker.sandbox.supervision import Command, Supervised
from worker.sandbox.variables import ENVIRONMENT, EXEC_SHELL, HOSTNAME
from worker.settings import WorkerSettings

# No --new-session: bubblewrap already starts without a terminal, and one kill of its group must reach process 1.
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--as-pid-1", "--hostname", HOSTNAME, "--chdir", WORKSPACE),
)
_STARTED = "sandbox-started"
# Process 1, whose end makes the kernel kill the rest. Its echo tells a failed command from a failed sandbox,
# and fails if the daemon died too early for --die-with-parent to notice.
_INIT = f"echo {_STARTED} >&2 || exit; exec 2>/dev/null; ({EXEC_SHELL} 2>&1); exit $?"
_SECONDS_TO_DIE = 10


class BubblewrapEngine:
    name = "bubblewrap"

    def __init__(self, program: str, settings: WorkerSettings, data_dir: Path, cgroup: Cgroup) -> None:
        self._program = program
        self._argv = [program, *_ISOLATION, *system_mounts(data_dir, settings.tmp_mb * MB)]
        self._cgroup = cgroup
        self._prefix = f"signalbox-{installation_id(data_dir)}-"
        self._limits = Limits(settings, frozenset(cgroup.folders))
        self.limits = self._limits.describe()

    @classmethod
    async def start(cls, settings: WorkerSettings, data_dir: Path) -> "BubblewrapEngine":
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bubblewrap is not installed; install the bubblewrap package (Linux only)")
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)  # it can only be masked if it exists
        engine = cls(program, settings, data_dir, usable_cgroup(settings))
        await try_out(engine.name, engine.open, data_dir)
        return engine

    def open(self, spec: SandboxSpec, shared: Namespaces | None = None) -> Sandbox:
        cgroup = self._cgroup.child(self._prefix + spec.name)
        runner = _Bubblewrap([*self._argv, *workspace_mounts(spec)], spec.env, shared, cgroup, self._limits)
        return Supervised(runner, self._limits.settings)

    async def network(self, spec: SandboxSpec) -> Network:
        shared = Namespaces()
        try:
            await shared.create(self._program)
        except BaseException:
            shared.close()
            raise
        return _Network(self.open, shared)

    async def existing(self) -> Collection[str]:
        return {name.removeprefix(self._prefix) for name in self._cgroup.children(self._prefix)}

    async def remove(self, names: Collection[str]) -> None:
        for name in names:
            await self._cgroup.child(self._prefix + name).remove()

    async def close(self) -> None:
        """Holds nothing open."""


@dataclass(frozen=True)
class _Network:
    open_in: Callable[[SandboxSpec, Namespaces], Sandbox]
    shared: Namespaces

    def open(self, spec: SandboxSpec) -> Sandbox:
        return self.open_in(spec, self.shared)

    async def close(self) -> None:
        self.shared.close()


class _Bubblewrap:
    def __init__(
        self, argv: list[str], env: Mapping[str, str], shared: Namespaces | None, cgroup: Cgroup, limits: Limits
    ) -> None:
        self._argv = argv
        self._env = env
        self._shared = shared
        self._cgroup = cgroup
        self._limits = limits
        self._has_cgroup = False

    async def run(self, command: Command) -> CommandResult:
        try:
            if not self._has_cgroup:
                self._cgroup.create(self._limits)
                self._has_cgroup = True
            before = self._cgroup.limit_events()
            code, errors = await self._launch(command)
            limit = self._limits.blame(code, command.seconds, before, self._cgroup.limit_events())
        except OSError as error:
            raise SandboxError(f"bubblewrap could not be set up ({error}); check the daemon's own limits") from error
        if _STARTED not in errors and not command.ended_by:
            raise SandboxError(
                f"bubblewrap could not start ({one_line(errors, 300)}); "
                "use version 0.8 or later, and allow it to create user namespaces"
            )
        return command.result(code, limit)

    async def release(self) -> None:
        await self._cgroup.remove()

    async def _launch(self, command: Command) -> tuple[int, str]:
        """Returns the exit code, and what was said on the way to the command."""
        with ExitStack() as stack:
            errors, stderr = map(stack.enter_context, open_pipe())
            info, info_out = map(stack.enter_context, open_pipe())
            files = {path: stack.enter_context(_pipe_holding(text)).fileno() for path, text in made_up_files().items()}
            # A shell joins the cgroup and then becomes bubblewrap, so that nothing ever runs outside the limits.
            joins = [f"echo 0 >{shlex.quote(str(file))}" for file in self._cgroup.join_files()]
            # --share-net keeps the network that bubblewrap starts in, so it must never come without nsenter.
            program = [*self._shared.enter_command(), *self._argv, "--share-net"] if self._shared else self._argv
            argv = [
                *("/bin/sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh", *program),
                *(option for path, fd in files.items() for option in ("--file", str(fd), path)),
                *("--remount-ro", "/", "--info-fd", str(info_out.fileno())),
                # Set inside, where the process rlimit counts this sandbox alone and not all of the user's processes.
                *("/bin/sh", "-c", f"{self._limits.ulimits(command.seconds)} && {_INIT}", "sh", command.text),
            ]
            code = await run_process(
                argv,
                command,
                cwd=Path("/"),
                env={**ENVIRONMENT, **self._env, "PATH": PATH},
                stop_signal=signal.SIGKILL,
                stderr=stderr.fileno(),
                pass_fds=[info_out.fileno(), *files.values()],
            )
            if init := re.search(rb'"child-pid": (\d+)', info.read(65_536) or b""):
                await _until_dead(int(init[1]))
            return code, (errors.read(65_536) or b"").decode(errors="replace")


def _pipe_holding(text: str) -> FileIO:
    """For a few lines. A file would need room on disk, and conda's builds of Python have no `memfd_create`."""
    reader, writer = open_pipe()
    with writer:
        writer.write(text.encode())
    return reader


async def _until_dead(init: int) -> None:
    """Process 1 of a namespace becomes a zombie only after every other process in it has gone."""
    try:
        async with asyncio.timeout(_SECONDS_TO_DIE):
            while Path(f"/proc/{init}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z":  # noqa: ASYNC110
                await asyncio.sleep(0.002)
    except (FileNotFoundError, ProcessLookupError):
        return
    except TimeoutError:
        raise SandboxError(f"process {init} outlived its command; check for a disk that does not answer") from None
