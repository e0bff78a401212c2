"""With `--fleet`, a world's daemon is a router and a worker host, which share PostgreSQL and Redis and no disk."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from adapters.logs import configure_logging
from signalbox.fleet.supervisor import supervise
from signalbox.secrets_file import load_with_secrets
from tests.rig.daemons import FORKS, Logged, start_afresh
from tests.rig.hosts import Host

HOST_DATA = ".signalbox-host"
# Few, because each is a process to fork.
USUAL_SLOTS = 4


class Split(Logged):
    """Starts, stops and dies as one, as the single daemon would."""

    def __init__(self, router, folder, env):
        self.router, self.url, self.log_file = router, router.url, router.log_file
        self.host = ForkedHost(folder, env)
        self.host.log_file = self.log_file.with_suffix(".host.log")
        self.host.log_file.touch()
        if not load_with_secrets(folder / "signalbox.toml").models.problem:
            try:
                self.host.start()
            except BaseException:
                self.stop()
                raise

    @property
    def log(self):
        return self.router.log + self.host.log

    @property
    def text(self):
        return self.router.text + self.host.text

    @property
    def process(self):
        return self.router.process

    @property
    def is_running(self):
        return self.router.is_running

    def kill(self):
        self.host.kill()
        self.router.kill()

    def stop(self):
        with ExitStack() as stack:
            stack.callback(self.host.stop)
            return self.router.stop()


class ForkedHost(Host):
    """From a process that has already imported everything, which saves seconds a test."""

    def _launch(self):
        process = FORKS.Process(target=_work, args=(str(self.folder), str(self.log_file), self._env))
        process.start()
        return _Forked(process)


class _Forked:
    """As much of Popen as a Host uses."""

    def __init__(self, process):
        self._process, self.pid, self.terminate = process, process.pid, process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the host did not stop"
        return self.poll()


def _work(folder, log_file, env):
    os.setsid()
    start_afresh(folder, env)
    os.dup2(os.open(log_file, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    configure_logging()
    config = load_with_secrets(None)
    worker = config.worker
    if "slots" not in worker.model_fields_set:
        worker = worker.model_copy(update={"slots": USUAL_SLOTS})
    data_dir = Path(folder) / HOST_DATA
    supervise(config.model_copy(update={"data_dir": data_dir, "worker": worker}), config.redis_url)
