"""Two routers and two worker hosts on PostgreSQL and Redis, and the fakes around them."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.chaos.disks import disk_of
from tests.chaos.model import ChaosModel
from tests.chaos.nodes import Node
from tests.chaos.remote import Remote
from tests.chaos.stories import TRIAGED_CHANNEL
from tests.rig.postgres import Postgres, postgres_server
from tests.rig.redis import Redis, redis_server
from tests.rig.slack_world import SlackWorld, slack_rule
from tests.rig.waiting import until
from tests.rig.world import rule

LEASE_SECONDS = 8
_SETTINGS = {
    "worker": {"sandbox": "bubblewrap", "slots": 3},
    "timing": {"lease_seconds": LEASE_SECONDS, "send_seconds": 4, "retry_seconds": 0.5, "checks_poll_seconds": 1},
    # Polling is off for GitHub too, so that nothing makes up for an event that was acknowledged and lost.
    "slack": {"catch_up_seconds": 0},
    "rules": [
        slack_rule(name="triaged", channels=[TRIAGED_CHANNEL], action="triage"),
        slack_rule(),
        rule(source="github"),
    ],
}


@dataclass
class Cluster:
    world: SlackWorld
    remote: Remote
    postgres: Postgres
    redis: Redis
    routers: list[Node]
    hosts: list[Node]

    @property
    def nodes(self):
        return [*self.routers, *self.hosts]

    @property
    def busy_hosts(self):
        return [host for host in self.hosts if host.horses]

    def addresses(self):
        return [router.url for router in self.routers if router.url]

    def wait_until_ready(self):
        until(lambda: all(node.is_ready for node in self.nodes), "the routers and hosts to start", seconds=180)


@contextmanager
def running_cluster(folder, without):
    with ExitStack() as cleanup:
        for name in [name for name in os.environ if name.startswith(("SIGNALBOX_", "OPENAI_", "ANTHROPIC_"))]:
            del os.environ[name]
        shared = {"PYTHONPATH": str(Path(__file__).parent / "without"), "CHAOS_WITHOUT": without} if without else {}
        world = SlackWorld(folder, pytest.MonkeyPatch())
        credentials = {name: value for name, value in os.environ.items() if name.startswith("SIGNALBOX_")}
        world.model.close()
        world.model = ChaosModel()
        world.config["models"]["default"]["base_url"] = world.model.url
        remote = Remote(folder / "remotes", world.github.tokens, world.remote)
        postgres = cleanup.enter_context(postgres_server(within=disk_of("postgres", folder)))
        redis = cleanup.enter_context(redis_server())
        world.configure(
            database_url=postgres.new_database(), redis_url=redis.url, github={"git_url": remote.url}, **_SETTINGS
        )
        routers = [Node(f"router-{n}", "serve", folder, shared | credentials) for n in (1, 2)]
        hosts = [Node(f"host-{n}", "work", folder, shared) for n in (1, 2)]
        for node in (*routers, *hosts):
            cleanup.callback(node.retire)
        cluster = Cluster(world, remote, postgres, redis, routers, hosts)
        cluster.wait_until_ready()
        yield cluster
