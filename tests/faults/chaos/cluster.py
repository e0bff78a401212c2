"""The two set-ups, and the fakes around them."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from tests.faults.chaos.injection.disks import disk_of
from tests.faults.chaos.injection.links import Link
from tests.faults.chaos.injection.remote import Remote
from tests.faults.chaos.nodes import Node
from tests.faults.chaos.workload.cues import WAIVER
from tests.faults.chaos.workload.model import ChaosModel
from tests.faults.chaos.workload.planted import files_for
from tests.faults.chaos.workload.stories import TRIAGED_CHANNEL
from tests.support.rig.postgres import Postgres, postgres_server
from tests.support.rig.redis import Redis, redis_server
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import rule

FLEET, SINGLE = "fleet", "single"
LEASE_SECONDS = 8
_WAIVED = {"text": WAIVER, "gates": ["plan", "deploy"]}
_SETTINGS = {
    "worker": {"sandbox": "bubblewrap", "slots": 3},
    "timing": {"lease_seconds": LEASE_SECONDS, "send_seconds": 4, "retry_seconds": 0.5, "checks_poll_seconds": 1},
    "budgets": {"day": {"tokens": 10**12}},
    "rules": [
        slack_rule(name="triaged", channels=[TRIAGED_CHANNEL], action="triage"),
        slack_rule(name="slack-waived", **_WAIVED),
        slack_rule(),
        rule(name="waived", source="github", **_WAIVED),
        rule(source="github"),
    ],
}


@dataclass
class Cluster:
    world: SlackWorld
    remote: Remote
    links: dict[str, list[Link]]  # by service
    routers: list[Node]
    hosts: list[Node]  # a single process is in both lists
    postgres: Postgres | None = None
    redis: Redis | None = None

    @property
    def setup(self):
        return FLEET if self.postgres else SINGLE

    @property
    def nodes(self):
        return list(dict.fromkeys([*self.routers, *self.hosts]))

    @property
    def busy_hosts(self):
        """Those that have forked for a turn, which a single process never does."""
        return [host for host in self.hosts if host not in self.routers and host.turn_processes]

    def addresses(self):
        return [router.url for router in self.routers if router.url]


@contextmanager
def running_cluster(folder, setup, stories, without):
    with ExitStack() as cleanup:
        for name in [name for name in os.environ if name.startswith(("SIGNALBOX_", "OPENAI_", "ANTHROPIC_"))]:
            del os.environ[name]
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each restart would compile Signalbox again
        world = SlackWorld(folder, pytest.MonkeyPatch())
        world.remote.commit("main", files_for(stories), "Add the settings")
        world.model.close()
        world.model = ChaosModel()
        world.config["models"]["default"]["base_url"] = world.model.url
        remote = Remote(folder / "remotes", world.github.tokens, world.remote)
        api, git, slack = (Link(each.url) for each in (world.github, remote, world.slack))
        world.github.url, world.slack.url = api.url, slack.url  # for the addresses that their answers hold
        world.configure(github={"api_url": api.url, "git_url": git.url}, slack={"api_url": f"{slack.url}/api/"})
        world.configure(**_SETTINGS)
        parts = (_fleet if setup == FLEET else _single)(world, {"CHAOS_WITHOUT": without or ""}, cleanup)
        cluster = Cluster(world, remote, {"github": [api, git], "slack": [slack]}, *parts)
        for node in cluster.nodes:
            cleanup.callback(node.retire)
        until(lambda: all(node.is_ready for node in cluster.nodes), "the processes to start", seconds=180)
        # The first start reads no history, so what is written before then would be lost by design.
        until(lambda: setup == FLEET or world.slack.connections, "the socket to open", seconds=180)
        yield cluster


def _fleet(world, env, cleanup):
    """It neither polls nor catches up, so that nothing makes up for an event that was acknowledged and lost."""
    postgres = cleanup.enter_context(postgres_server(within=disk_of("postgres", world.folder)))
    redis = cleanup.enter_context(redis_server())
    world.configure(database_url=postgres.new_database(), redis_url=redis.url, slack={"catch_up_seconds": 0})
    routers = [Node(f"router-{n}", "serve", world.folder, env | _credentials()) for n in (1, 2)]
    hosts = [Node(f"host-{n}", "work", world.folder, env) for n in (1, 2)]
    return routers, hosts, postgres, redis


def _single(world, env, cleanup):
    world.poll_only(1).use_socket_mode()
    world.configure(
        slack={"catch_up_seconds": 5, "ping_seconds": 4},
        worker={"slots": 6},
        timing={"sleep_seconds": LEASE_SECONDS + 2},  # so that some freezes are taken for sleep
    )
    daemon = Node("daemon", "serve", world.folder, env | _credentials())
    world.configure(data_dir=str(daemon.data_dir))  # where the run finds the ledger
    return [daemon], [daemon]


def _credentials():
    return {name: value for name, value in os.environ.items() if name.startswith("SIGNALBOX_")}
