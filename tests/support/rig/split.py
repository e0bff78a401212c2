"""With `--fleet`, a world's daemon is a router and a worker host, which share PostgreSQL and Redis and no disk."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from adapters.logs import configure_logging
from signalbox.config.secrets_file import load_with_secrets
from signalbox.fleet.supervisor import supervise
from tests.support.rig.daemons import Logged
from tests.support.rig.hosts import Host
from tests.support.rig.processes import Fork

HOST_DATA = ".signalbox-host"
# Few, because each is a process to fork.
USUAL_SLOTS = 4


class Split(Logged):
    """Starts, stops and dies as one, as the single daemon would."""

    def __init__(self, router, folder, env):
        self.router, self.url, self.log_file = router, router.url, router.log_file
        self.host = Host(folder, env, partial(Fork, run=_work))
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


def _work():
    """`signalbox work`, less its refusal to run with no sandbox."""
    configure_logging()
    config = load_with_secrets(None)
    worker = config.worker
    if "slots" not in worker.model_fields_set:
        worker = worker.model_copy(update={"slots": USUAL_SLOTS})
    supervise(config.model_copy(update={"data_dir": Path.cwd() / HOST_DATA, "worker": worker}), config.redis_url)
