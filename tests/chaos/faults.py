"""Every kind of fault. A trap waits in a fake for one request. A blow is dealt to a process or a disk."""

import errno
import os
import signal
import time
from contextlib import contextmanager

from signalbox.demo.serving import Response
from tests.chaos.cluster import LEASE_SECONDS
from tests.chaos.disks import Ballast, disk_of
from tests.chaos.nodes import Node, send
from tests.fakes.faults import DROP, error
from tests.fakes.slack_server import rate_limit

_COMMENT = r"/issues/\d+/comments$"
_OUTAGE_SECONDS = (1, LEASE_SECONDS + 2)  # so that some outlast every lease
_TAKEOVER_SECONDS = 90


def _on_github(response):
    def set_trap(cluster, random):
        method, path = random.choice([("POST", _COMMENT), ("POST", ""), ("GET", "")])
        has_landed = response.status == 500 and random.random() < 0.5
        return cluster.world.github.fail(method, path, response, after_accepting=has_landed)

    return set_trap


def _in_slack(response):
    def set_trap(cluster, random):
        has_landed = response.status == 500 and random.random() < 0.5
        return cluster.world.slack.fail(random.choice(["chat.postMessage", ""]), response, after_accepting=has_landed)

    return set_trap


def _github_drops(method, path):
    return lambda cluster, _: cluster.world.github.fail(method, path, DROP, after_accepting=True)


def _at_the_model(response):
    return lambda cluster, _: cluster.world.model.fail(response)


# Each returns a Fault, whose `hits` says whether it has struck.
TRAPS = {
    "github_429": _on_github(error(429, "You have exceeded a secondary rate limit.", Retry_After="1")),
    "github_500": _on_github(error(500, "Server Error")),
    "comment_dropped": _github_drops("POST", _COMMENT),
    "pull_dropped": _github_drops("POST", "/pulls$"),
    "merge_dropped": _github_drops("PUT", "/merge$"),
    "git_500": lambda cluster, _: cluster.remote.fail(),
    "push_dropped": lambda cluster, _: cluster.remote.drop_push(),
    "slack_429": _in_slack(rate_limit(1)),
    "slack_500": _in_slack(Response(500, {"ok": False, "error": "internal_error"})),
    "message_dropped": lambda cluster, _: cluster.world.slack.fail("chat.postMessage", DROP, after_accepting=True),
    "model_429": _at_the_model(Response(429, {"error": {"message": "Rate limit reached"}}, {"Retry-After": "1"})),
    "model_500": _at_the_model(Response(500, {"error": {"message": "The server had an error"}})),
    "model_dropped": _at_the_model(DROP),
}


class Blows:
    """Each public method deals one, repairs what Signalbox cannot, and returns whether it struck."""

    def __init__(self, cluster, random, hunt):
        """`hunt` waits for a condition that needs traffic, and returns its value, or None if it never came."""
        self._cluster = cluster
        self._world = cluster.world
        self._random = random
        self._hunt = hunt

    def router_killed(self):
        """While a comment is on its way from one of the two."""
        pause = self._world.github.pause("POST", _COMMENT)
        try:
            self._hunt(pause.reached.is_set)
            return self._random.choice(self._cluster.routers).kill()
        finally:
            pause.release()

    def host_killed(self):
        busy = self._hunt(self._busy_hosts)
        return bool(busy) and self._random.choice(busy).kill()

    def horse_killed(self):
        return bool(self._hunt(lambda: self._kill_one(lambda host: host.horses)))

    def rq_parent_killed(self):
        """One that has a horse, which is left running."""
        return bool(self._hunt(lambda: self._kill_one(lambda host: host.busy_parents)))

    def horse_frozen(self):
        """Its host may kill it before it is woken."""
        return self._freeze(lambda host, number: send(number, host.horses))

    def host_frozen(self):
        return self._freeze(Node.send)

    def redis_flushed(self):
        self._hunt(self._busy_hosts)
        self._cluster.redis.flush()
        return True

    def redis_down(self):
        return self._outage(self._cluster.redis.stop, self._cluster.redis.start)

    def postgres_restarted(self):
        postgres = self._cluster.postgres
        return self._outage(self._random.choice([postgres.stop, postgres.crash]), postgres.start)

    def router_disk_full(self):
        router = self._random.choice(self._cluster.routers)
        return self._fill(router.disk, [router])

    def host_disk_full(self):
        """As a command is about to write, because a host with a full disk soon takes no more work."""
        with self._ambushed("shell") as (host, ambush):
            return bool(host) and self._fill(host.disk, [host], ambush.pause.release)

    def postgres_disk_full(self):
        struck = self._fill(disk_of("postgres", self._world.folder), self._cluster.nodes)
        self._cluster.postgres.start()  # with no room for its log, it shuts down
        return struck

    @contextmanager
    def _ambushed(self, tool=None):
        """Gives the host that waits for the model's reply, if any came to."""
        ambush = self._world.model.ambush(tool)
        try:
            self._hunt(ambush.pause.reached.is_set)
            yield next((host for host in self._cluster.hosts if host.label == ambush.node), None), ambush
        finally:
            ambush.pause.release()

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

    def _outage(self, stop, start):
        self._hunt(self._busy_hosts)
        stop()
        time.sleep(self._random.uniform(*_OUTAGE_SECONDS))
        start()
        return True

    def _fill(self, disk, witnesses, once_full=lambda: None):
        """It has struck once one of `witnesses` has logged the error, or a command has shown it to the model."""
        sizes, requests = {node: node.log_size for node in witnesses}, self._world.model.requests
        seen = len(requests)

        def is_noticed():
            ballast.top_up()
            texts = [node.log_since(size) for node, size in sizes.items()]
            texts += [str(each["messages"][-1]) for each in requests[seen:] if witnesses[0] in self._cluster.hosts]
            return any(os.strerror(errno.ENOSPC) in text for text in texts)

        with Ballast(disk) as ballast:
            once_full()
            struck = self._hunt(is_noticed)
            time.sleep(self._random.uniform(0, LEASE_SECONDS / 2))
        return bool(struck)


BLOWS = [name for name in vars(Blows) if not name.startswith("_")]
KINDS = [*BLOWS, *TRAPS]
