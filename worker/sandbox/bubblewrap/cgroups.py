"""Child cgroups of the daemon's own, version 1 or 2, one for each bubblewrap sandbox."""

import asyncio
import errno
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from worker.sandbox.base import SandboxError
from worker.sandbox.limits import CONTROLLERS, CPU_PERIOD, Controller, LimitEvents, Limits
from worker.settings import WorkerSettings

_DAEMON_LEAF = "signalbox.daemon"
_SECONDS_TO_EMPTY = 10


@dataclass(frozen=True)
class Cgroup:
    """A folder for each controller. In version 2 they are all the same one."""

    folders: Mapping[Controller, Path]

    def child(self, name: str) -> "Cgroup":
        return Cgroup({controller: folder / name for controller, folder in self.folders.items()})

    def children(self, prefix: str) -> set[str]:
        return {child.name for folder in self.folders.values() for child in folder.glob(f"{prefix}*")}

    def create(self, limits: Limits) -> None:
        for controller, folder in self.folders.items():
            folder.mkdir(exist_ok=True)
            for name, value in _limit_files(controller, limits, unified=_is_unified(folder.parent)).items():
                # A kernel that does not account for swap has no such file.
                if (folder / name).exists() or not name.startswith(("memory.swap", "memory.memsw")):
                    (folder / name).write_text(str(value))

    def join_files(self) -> list[Path]:
        """The files to which a process with one thread writes 0 to join."""
        # Moving a thread through `tasks` spares a kernel-wide lock that `cgroup.procs` waits milliseconds for.
        return [folder / ("cgroup.procs" if _is_unified(folder) else "tasks") for folder in set(self.folders.values())]

    def limit_events(self) -> LimitEvents:
        memory = self._read("memory", "memory.events") or self._read("memory", "memory.oom_control")
        return LimitEvents.parse(memory, self._read("pids", "pids.events"))

    async def remove(self) -> None:
        for folder in set(self.folders.values()):
            try:
                async with asyncio.timeout(_SECONDS_TO_EMPTY):
                    while not _try_to_remove(folder):  # noqa: ASYNC110 - version 1 has no event to wait for
                        await asyncio.sleep(0.005)
            except OSError as error:
                raise SandboxError(f"the cgroup {folder} could not be removed; end its processes by hand") from error

    def _read(self, controller: Controller, name: str) -> str:
        with suppress(KeyError, FileNotFoundError):
            return (self.folders[controller] / name).read_text()
        return ""


def usable_cgroup(settings: WorkerSettings, proc: Path = Path("/proc/self")) -> Cgroup:
    """The daemon's own cgroup, with just those controllers under which it can really set a limit."""
    usable = {}
    for controller, folder in _own_folders(proc).items():
        trial = folder / f"signalbox.trial-{token_hex(4)}"
        with suppress(OSError):
            if _is_unified(folder):
                _hand_down(controller, folder)
            Cgroup({controller: trial}).create(Limits(settings, frozenset({controller})))
            usable[controller] = folder
        with suppress(OSError):
            trial.rmdir()
    return Cgroup(usable)


def _own_folders(proc: Path) -> dict[Controller, Path]:
    try:
        memberships = [line.split(":", 2) for line in (proc / "cgroup").read_text().splitlines()]
        mounts = [line.split() for line in (proc / "mountinfo").read_text(errors="replace").splitlines()]
    except OSError:
        return {}
    paths = {name: Path(path) for _, names, path in memberships for name in names.split(",")}
    folders = {}
    for controller in CONTROLLERS:
        own = paths.get(controller) or paths.get("")  # version 2 is listed under no name
        for _, _, _, root, mount_point, *_, kind, _, options in mounts:
            has_it = kind == "cgroup" and controller in options.split(",") if controller in paths else kind == "cgroup2"
            if own and has_it and own.is_relative_to(root):
                folder = mount_point / own.relative_to(root)
                folders[controller] = folder.parent if folder.name == _DAEMON_LEAF else folder
    return folders


def _hand_down(controller: Controller, folder: Path) -> None:
    """In version 2 a cgroup has either processes or limited children, so the daemon first moves to a leaf."""
    if controller in (folder / "cgroup.subtree_control").read_text().split():
        return
    members = (folder / "cgroup.procs").read_text().split()
    if members == [str(os.getpid())]:
        (folder / _DAEMON_LEAF).mkdir(exist_ok=True)
        (folder / _DAEMON_LEAF / "cgroup.procs").write_text(members[0])
    elif members:
        raise OSError(errno.EBUSY, "the cgroup is shared with other processes")
    (folder / "cgroup.subtree_control").write_text(f"+{controller}")


def _limit_files(controller: Controller, limits: Limits, *, unified: bool) -> dict[str, int | str]:
    memory, quota = limits.memory_bytes, limits.cpu_quota
    if controller == "pids":
        return {"pids.max": limits.settings.processes}
    if controller == "cpu" and unified:
        return {"cpu.max": f"{quota} {CPU_PERIOD}"}
    if controller == "cpu":
        return {"cpu.cfs_period_us": CPU_PERIOD, "cpu.cfs_quota_us": quota}
    if unified:
        return {"memory.max": memory, "memory.swap.max": 0}
    return {"memory.limit_in_bytes": memory, "memory.memsw.limit_in_bytes": memory}


def _is_unified(folder: Path) -> bool:
    return (folder / "cgroup.controllers").exists()


def _try_to_remove(folder: Path) -> bool:
    try:
        for pid in map(int, (folder / "cgroup.procs").read_text().split()):
            if pid:  # 0 stands for a process in another PID namespace, and would kill our own group
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        folder.rmdir()
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.ENOENT, errno.ENODEV):
            raise
        return error.errno != errno.EBUSY
    return True
