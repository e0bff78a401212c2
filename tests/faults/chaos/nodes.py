"""A process with a disk and a clock of its own, started again whenever it ends, as a service manager would."""

import json
import os
import re
import struct
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tests.faults.chaos.injection.disks import disk_of
from tests.faults.chaos.workload.model import key_for
from tests.support.rig.hosts import Host


class Node(Host):
    def __init__(self, name, command, folder, env):
        """`folder` is the run's, and holds the config."""
        (folder / name).mkdir()
        self._clock = folder / name / "clock"
        self._clock.write_bytes(struct.pack("q", 0))
        inside = {"PYTHONPATH": str(Path(__file__).parent / "inside"), "CHAOS_CLOCK": str(self._clock)}
        super().__init__(folder / name, env | inside | {"MODEL_API_KEY": key_for(name)}, command=command)
        self.label = name
        self.disk = disk_of(name, folder)
        self.data_dir = self.disk / "data"
        self.log_file = self.log_file.rename(folder / f"{name}.log")
        self.url = None
        self.is_ready = False
        self.own_exits = []  # the codes with which it ended, once ready, though no fault had killed it
        self._stopping = threading.Event()
        config = (folder / "signalbox.toml").read_text()
        (self.folder / "signalbox.toml").write_text(f'data_dir = "{self.data_dir}"\n{config}')
        self._service_manager = threading.Thread(target=self._keep_running, daemon=True)
        self._service_manager.start()

    @property
    def busy_parents(self):
        parents = []
        for pid in self.turn_processes:
            with suppress(OSError):
                parents.append(int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]))
        return [pid for pid in parents if pid in self.pids]

    @property
    def log_size(self):
        return self.log_file.stat().st_size

    def log_since(self, size):
        with self.log_file.open("rb") as file:
            file.seek(size)
            return file.read().decode(errors="replace")

    def set_clock(self, seconds_ahead):
        """It lasts across a restart, as a machine's does."""
        with self._clock.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))

    def is_connected_to(self, url):
        peer = f":{urlsplit(url).port:04X}"
        rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
        sockets = {f"socket:[{row[9]}]" for row in rows if row[2].endswith(peer)}
        for descriptor in Path(f"/proc/{self.process.pid}/fd").glob("*"):
            with suppress(OSError):
                if descriptor.readlink().name in sockets:
                    return True
        return False

    def kill(self):
        """Returns whether it was running."""
        was_running, self.is_ready = self.is_running, False
        super().kill()
        return was_running

    def retire(self):
        self._stopping.set()
        self._service_manager.join()
        self.kill()

    def _keep_running(self):
        while not self._stopping.is_set():
            start, self.process = self.log_size, self._launch()
            while self.is_running and not self._stopping.wait(0.1) and not self._notice_ready(start):
                pass
            while self.is_running and not self._stopping.wait(0.1):
                pass
            if self.is_ready and not self.is_running:
                self.own_exits.append(self.process.returncode)
            self.is_ready = False
            self._stopping.wait(1)

    def _notice_ready(self, start):
        if line := re.search(r'^.*"(daemon\.listening|host\.ready)".*\n', self.log_since(start), re.MULTILINE):
            self.url, self.is_ready = json.loads(line[0]).get("url"), True
        return self.is_ready


def send(number, pids):
    """Returns those that were there to get the signal."""
    reached = []
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
            reached.append(pid)
    return reached
