"""Which limits hold by which means, and which one ended a command."""

import math
import os
import re
import resource
import signal
from dataclasses import dataclass
from typing import Literal

from adapters.disk import MB
from worker.settings import WorkerSettings

CPU_PERIOD = 100_000  # microseconds

Controller = Literal["memory", "pids", "cpu"]
CONTROLLERS: tuple[Controller, ...] = ("memory", "pids", "cpu")


@dataclass(frozen=True)
class LimitEvents:
    """How often a cgroup has enforced its limits since it was made."""

    memory: int = 0
    pids: int = 0

    @classmethod
    def parse(cls, memory_events: str, pids_events: str) -> "LimitEvents":
        return cls(_counter("oom_kill", memory_events), _counter("max", pids_events))


@dataclass(frozen=True)
class Limits:
    settings: WorkerSettings
    by_cgroup: frozenset[Controller]  # rlimits stand in for the others

    @property
    def memory_bytes(self) -> int:
        return self.settings.memory_mb * MB

    @property
    def cpu_quota(self) -> int:
        return round(self.settings.cpus * CPU_PERIOD)

    def ulimits(self, seconds: float) -> str:
        """Shell commands that set the rlimits, hard ones too, so that a command cannot raise them again."""
        settings = self.settings
        steps = ["ulimit -c 0", f"ulimit -f {within_own(resource.RLIMIT_FSIZE, settings.file_mb * MB) // 512}"]
        if "memory" not in self.by_cgroup:
            # Not RLIMIT_AS: Node, Go and the JVM reserve far more address space than they use.
            steps.append(f"ulimit -d {within_own(resource.RLIMIT_DATA, self.memory_bytes) // 1024}")
        if "pids" not in self.by_cgroup:
            count = within_own(resource.RLIMIT_NPROC, settings.processes)
            steps.append(f"{{ ulimit -u {count} 2>/dev/null || ulimit -p {count}; }}")  # dash calls it -p
        if "cpu" not in self.by_cgroup:
            # The soft limit comes first, because its signal tells which limit it was.
            hard = within_own(resource.RLIMIT_CPU, self._cpu_seconds(seconds) + 1)
            steps += [f"ulimit -t {hard}", f"ulimit -S -t {hard - 1}"]
        return " && ".join(steps)

    def blame(self, exit_code: int, seconds: float, before: LimitEvents, after: LimitEvents) -> str | None:
        """The limit that made a command fail. One that succeeds has coped with whatever it met."""
        settings = self.settings
        if exit_code == 0:
            return None
        if after.memory > before.memory:
            return f"the memory limit of {settings.memory_mb} MB"
        if after.pids > before.pids:
            return f"the limit of {settings.processes} processes"
        if exit_code == 128 + signal.SIGXFSZ:
            return f"the file size limit of {settings.file_mb} MB"
        if exit_code == 128 + signal.SIGXCPU and "cpu" not in self.by_cgroup:
            return f"the CPU limit of {self._cpu_seconds(seconds)} seconds"
        return None

    def describe(self) -> str:
        settings = self.settings
        memory = f"memory {settings.memory_mb} MB " + ("(cgroup)" if "memory" in self.by_cgroup else _EACH)
        if "cpu" in self.by_cgroup:
            cpu = f"CPU {settings.cpus:g} cores (cgroup)"
        else:
            cpu = f"CPU time {self._cpu_seconds(settings.command_seconds)} s {_EACH}"
        if "pids" in self.by_cgroup:
            processes = f"processes {settings.processes} (cgroup)"
        elif os.getuid() == 0:
            processes = "processes not limited (no cgroup, and the rlimit does not bind root)"
        else:
            processes = f"processes {settings.processes} (rlimit)"
        return (
            f"{memory}, {cpu}, {processes}, file size {settings.file_mb} MB (rlimit), "
            f"/tmp {settings.tmp_mb} MB, time {settings.command_seconds:g} s, output {settings.output_mb} MB"
        )

    def _cpu_seconds(self, seconds: float) -> int:
        return math.ceil(self.settings.cpus * seconds)


_EACH = "(rlimit, per process)"


def within_own(rlimit: int, wanted: int) -> int:
    """Asking for more than the daemon's own hard limit would fail every command."""
    hard = resource.getrlimit(rlimit)[1]
    return wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)


def _counter(name: str, events: str) -> int:
    found = re.search(rf"^{name} (\d+)$", events, re.MULTILINE)
    return int(found[1]) if found else 0
