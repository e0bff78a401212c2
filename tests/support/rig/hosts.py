"""A worker host under test, with every process that it forks."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from signalbox.config.secrets_file import service_variables
from tests.support.rig.daemons import Logged
from tests.support.rig.processes import spawn
from tests.support.rig.waiting import until


class Host(Logged):
    """`signalbox work`, in a session of its own so that orphans are found too."""

    def __init__(self, folder, env=None, launch=spawn, command="work"):
        self.folder = folder
        self.log_file = folder / "host.log"
        self.log_file.touch()
        self._launcher, self._command = launch, command
        self._env = {name: value for name, value in os.environ.items() if name not in set(service_variables())}
        self._env |= env or {}
        self.process = None

    def start(self, until_logged="host.ready"):
        before = self.log_file.read_text().count(f'"{until_logged}"')

        def has_started():
            return self.log_file.read_text().count(f'"{until_logged}"') > before

        self.process = self._launch()
        until(lambda: has_started() or not self.is_running, "the host to start")
        assert has_started(), self.log_file.read_text()
        return self

    def _launch(self):
        return self._launcher([self._command], self.folder, self._env, self.log_file)

    @property
    def name(self):
        return self.logged("host.starting")[-1]["host"]

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def pids(self):
        """Less the sandboxes, which have sessions of their own and die with their turn."""
        return [pid for pid, _, _ in self._members()]

    @property
    def keeper(self):
        return self._parts().get("keeper")

    @property
    def parents(self):
        return [pid for part, pid in self._parts().items() if part != "keeper"]

    @property
    def turn_processes(self):
        return [pid for pid, group, title in self._members() if group == pid != self.process.pid and title != "git"]

    def send(self, number):
        """To the whole host, as when its machine is frozen, woken or lost."""
        reached = set()
        while fresh := set(self.pids) - reached:
            for pid in sorted(fresh):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            reached |= fresh

    def kill(self):
        if self.process:
            self.send(signal.SIGSTOP)  # or the others would see the supervisor die, and hand over
            self.send(signal.SIGKILL)
            self.process.wait()

    def stop(self):
        if not self.process:
            return None
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def _parts(self):
        alive = self.pids
        return {entry["part"]: entry["pid"] for entry in self.logged("host.part_started") if entry["pid"] in alive}

    def _members(self):
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # it may end at any moment
                head, _, rest = (process / "stat").read_text().rpartition(")")
                state, _, group, session = rest.split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    yield int(process.name), int(group), head.partition("(")[2]
