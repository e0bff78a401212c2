"""The faults that are dealt to a process, a disk, a clock or the network, each at a moment when work is under way."""

import errno
import os
import signal
import time
from contextlib import ExitStack, contextmanager

from tests.faults.chaos.cluster import FLEET, LEASE_SECONDS, SINGLE
from tests.faults.chaos.injection.disks import Ballast, disk_of
from tests.faults.chaos.injection.links import Link
from tests.faults.chaos.nodes import Node, send
from tests.faults.chaos.workload import flood
from tests.support.rig.waiting import until

COMMENT = r"/issues/\d+/comments$"
_OUTAGE_SECONDS = (1, LEASE_SECONDS + 2)  # so that some outlast every lease
_TAKEOVER_SECONDS = 90
_SILENT_SECONDS = 20  # a lost press of a button does not show that a socket is silent, so Slack must end it
_SMALL_STEP, _LARGE_STEP = (2, 30), (3600, 3 * 3600)
# On SQLite a reserve keeps the error away, and an alarm with such a key shows that work is held.
_NO_SPACE = (os.strerror(errno.ENOSPC), "database or disk is full", '"disk:')


class Disruptions:
    """Each public method deals one, repairs what Signalbox cannot, and returns whether it struck."""

    def __init__(self, cluster, player, random, hunt):
        """`hunt` waits for a condition that needs traffic, and returns its value, or None if it never came."""
        self._cluster, self._player = cluster, player
        self._world = cluster.world
        self._random = random
        self._hunt = hunt

    def router_killed(self):
        with self._at_work(self._cluster.routers) as router:
            return bool(router) and router.kill()

    def router_frozen(self):
        """For longer than its leases, and with an answer waiting in its socket."""
        with self._at_work(self._cluster.routers) as router:
            if router is None:
                return False
            router.send(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + self._random.uniform(0.5, 4))
        router.send(signal.SIGCONT)
        return True

    def host_killed(self):
        busy = self._hunt(self._busy_hosts)
        return bool(busy) and self._random.choice(busy).kill()

    def turn_killed(self):
        return bool(self._hunt(lambda: self._kill_one(lambda host: host.turn_processes)))

    def rq_parent_killed(self):
        """One that has a turn process, which is left running."""
        return bool(self._hunt(lambda: self._kill_one(lambda host: host.busy_parents)))

    def turn_frozen(self):
        """Its host may kill it before it is woken."""
        return self._freeze(lambda host, number: send(number, host.turn_processes))

    def host_frozen(self):
        return self._freeze(Node.send)

    def redis_flushed(self):
        busy = self._hunt(self._busy_hosts)
        self._cluster.redis.flush()
        return bool(busy)

    def redis_down(self):
        return self._outage(self._cluster.redis.stop, self._cluster.redis.start)

    def postgres_restarted(self):
        postgres = self._cluster.postgres
        return self._outage(self._random.choice([postgres.stop, postgres.crash]), postgres.start)

    def router_disk_full(self):
        with ExitStack() as held:
            router = held.enter_context(self._at_work(self._cluster.routers))
            return bool(router) and self._fill(router.disk, [router], held.close)

    def host_disk_full(self):
        """As a command is about to write, because a host with a full disk soon takes no more work."""
        with self._ambushed("shell") as (host, ambush):
            return bool(host) and self._fill(host.disk, [host], ambush.pause.release)

    def postgres_disk_full(self):
        struck = self._fill(disk_of("postgres", self._world.folder), self._cluster.nodes)
        postgres = self._cluster.postgres
        until(lambda: postgres.start() or postgres._is_ready(), "PostgreSQL")  # with no room for its log, it shuts down
        return struck

    def clock_seconds_ahead(self):
        return self._step_clock(self._random.randint(*_SMALL_STEP))

    def clock_seconds_behind(self):
        return self._step_clock(-self._random.randint(*_SMALL_STEP))

    def clock_hours_ahead(self):
        return self._step_clock(self._random.randint(*_LARGE_STEP))

    def clock_hours_behind(self):
        return self._step_clock(-self._random.randint(*_LARGE_STEP))

    def github_refused(self):
        return self._partition("github", Link.refusing, self._world.github.pause("POST", COMMENT))

    def github_black_holed(self):
        return self._partition("github", Link.swallowing, self._world.github.pause("POST", COMMENT))

    def slack_refused(self):
        return self._partition("slack", Link.refusing, self._world.slack.pause("chat.postMessage"))

    def slack_black_holed(self):
        return self._partition("slack", Link.swallowing, self._world.slack.pause("chat.postMessage"))

    def socket_dropped(self):
        with self._holding(self._world.slack.pause("chat.postMessage")) as is_posting:
            is_open = bool(self._world.slack.connections)
            self._world.slack.drop_sockets()
            return is_posting and is_open

    def socket_silent(self):
        """It answers pings and delivers nothing, until Signalbox replaces it or Slack closes it."""
        slack = self._world.slack
        if not (connections := self._hunt(lambda: [each for each in slack.connections if each.delivers])):
            return False
        seen, silent = len(slack.history), connections[-1]
        silent.delivers = False
        struck = self._hunt(lambda: any("bot_id" not in each for each in slack.history[seen:]))
        give_up = time.monotonic() + _SILENT_SECONDS
        while struck and silent in slack.connections and time.monotonic() < give_up:
            time.sleep(0.2)
        slack.run(silent.socket.close())
        return bool(struck)

    def key_refused(self):
        return self._refuse_keys(self._cluster.nodes)

    def key_refused_on_one_host(self):
        return self._refuse_keys([self._random.choice(self._cluster.hosts)])

    def flood(self):
        if stories := self._hunt(lambda: self._player.live):
            self._player.strangers_threads += flood.flood(self._world, stories, self._random)
            self._player.heckles += flood.COMMENTS
        return bool(stories)

    @contextmanager
    def _holding(self, pause):
        """Gives whether a request came to be held."""
        try:
            yield bool(self._hunt(pause.reached.is_set))
        finally:
            pause.release()

    @contextmanager
    def _ambushed(self, tool=None):
        """Gives the host that waits for the model's reply, if any came to."""
        ambush = self._world.model.ambush(tool)
        with self._holding(ambush.pause):
            yield next((host for host in self._cluster.hosts if host.label == ambush.node), None), ambush

    @contextmanager
    def _at_work(self, nodes):
        """Gives one of them while it waits for the model's reply, or for GitHub to take its comment."""
        if self._random.choice(nodes) in self._cluster.hosts and (len(nodes) > 1 or self._random.random() < 0.5):
            with self._ambushed() as (host, _):
                yield host
        else:
            github = self._world.github
            with self._holding(github.pause("POST", COMMENT)) as is_posting:
                senders = [each for each in self._cluster.routers if is_posting and each.is_connected_to(github.url)]
                yield self._random.choice(senders) if senders else None

    def _busy_hosts(self):
        return self._cluster.busy_hosts

    def _kill_one(self, candidates):
        pids = [pid for host in self._cluster.hosts for pid in candidates(host)]
        return pids and send(signal.SIGKILL, [self._random.choice(pids)])

    def _freeze(self, signal_to):
        """With a reply that would end a turn waiting in its socket, until another worker has taken that turn over."""
        prompts = self._world.model.prompts
        with self._ambushed() as (host, ambush):
            if host is None:
                return False
            signal_to(host, signal.SIGSTOP)
            seen, give_up = len(prompts), time.monotonic() + _TAKEOVER_SECONDS
            ambush.pause.release()
            time.sleep(LEASE_SECONDS)
            while not (is_taken := any(each.ticket == ambush.prompt.ticket for each in prompts[seen:])):
                if time.monotonic() > give_up:
                    break
                time.sleep(0.2)
            signal_to(host, signal.SIGCONT)
            return is_taken

    def _last_a_while(self):
        time.sleep(self._random.uniform(*_OUTAGE_SECONDS))

    def _outage(self, stop, start):
        if not self._hunt(self._busy_hosts):
            return False
        stop()
        self._last_a_while()
        start()
        return True

    def _step_clock(self, seconds):
        """And back again, which is as large a step the other way."""
        with self._at_work(self._cluster.nodes) as node:
            if node is None:
                return False
            node.set_clock(seconds)
        self._last_a_while()
        node.set_clock(0)
        return True

    def _partition(self, service, break_link, pause):
        """It begins while the service holds a post, which takes effect with no answer."""
        with ExitStack() as broken:
            with self._holding(pause) as is_posting:
                if not is_posting:
                    return False
                for link in self._cluster.links[service]:
                    broken.enter_context(break_link(link))
            self._last_a_while()
        return True

    def _refuse_keys(self, nodes):
        model = self._world.model
        model.refused_keys = refusals = {node.label: 0 for node in nodes}
        if struck := self._hunt(lambda: any(refusals.values())):
            self._last_a_while()
        model.refused_keys = {}
        return bool(struck)

    def _fill(self, disk, witnesses, once_full=lambda: None):
        """It has struck once one of `witnesses` has logged the error, or a command has shown it to the model."""
        sizes, requests = {node: node.log_size for node in witnesses}, self._world.model.requests
        seen = len(requests)

        def is_noticed():
            ballast.top_up()
            texts = [node.log_since(size) for node, size in sizes.items()]
            texts += [str(each["messages"][-1]) for each in requests[seen:] if witnesses[0] in self._cluster.hosts]
            return any(words in text for text in texts for words in _NO_SPACE)

        with Ballast(disk) as ballast:
            once_full()
            struck = self._hunt(is_noticed)
            time.sleep(self._random.uniform(0, LEASE_SECONDS / 2))
        return bool(struck)


DISRUPTIONS = [name for name in vars(Disruptions) if not name.startswith("_")]
# To the other disruptions, a single process is a router that takes turns too.
ONLY_IN = {name: FLEET for name in DISRUPTIONS if {"host", "turn", "rq", "redis", "postgres"} & set(name.split("_"))}
ONLY_IN |= {"socket_dropped": SINGLE, "socket_silent": SINGLE}
