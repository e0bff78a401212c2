"""Routers and worker hosts that share PostgreSQL and Redis, and no disk."""

import shutil
from contextlib import ExitStack
from functools import partial
from itertools import count

from tests.support.rig.daemons import DaemonProcess, plant_decoys
from tests.support.rig.hosts import Host
from tests.support.rig.parts import program


class Fleet:
    def __init__(self, world, postgres, redis, template=None):
        program("bwrap")
        self.world, self.postgres, self.redis = world, postgres, redis
        self.routers, self.hosts = [], []
        self._numbers = count(1)
        worker = {"sandbox": "bubblewrap", "slots": 2}
        world.configure(database_url=postgres.new_database(template), redis_url=redis.url, worker=worker)

    def start_router(self, env=None):
        """The fakes deliver to the newest."""
        start = partial(DaemonProcess, self.machine("router"), env=env or {}, launch=self.world.launch)
        self.routers.append(self.world.attach(start))
        return self.routers[-1]

    def start_host(self, env=None, **options):
        self.hosts.append(Host(self.machine("host"), env, self.world.launch))
        return self.hosts[-1].start(**options)

    def machine(self, kind):
        """A new folder that holds nothing but the config as it is now."""
        folder = self.world.folder / f"{kind}-{next(self._numbers)}"
        folder.mkdir()
        plant_decoys(folder)
        self.world.configure()
        shutil.copy(self.world.folder / "signalbox.toml", folder)
        return folder

    def close(self):
        with ExitStack() as stack:
            for each in (*self.routers, *self.hosts):
                stack.callback(each.kill)
        for host in self.hosts:
            print(host.log_file.read_text())  # pytest shows it if the test failed
        crashes = ("work.crashed", "ring.failed", "host.part_crashed")
        assert self.world.expects_crashes or not [e for host in self.hosts for e in host.log if e["event"] in crashes]
