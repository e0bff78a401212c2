"""Every kind of fault. A trap waits in a fake for one request, and is here. Disruptions are in disruptions.py."""

from signalbox.demo.serving import Response
from tests.faults.chaos.cluster import FLEET, SINGLE
from tests.faults.chaos.injection.disruptions import COMMENT, DISRUPTIONS, ONLY_IN
from tests.support.fakes.faults import DROP, error
from tests.support.fakes.slack_server import rate_limit


def _on_github(response):
    def set_trap(cluster, random):
        method, path = random.choice([("POST", COMMENT), ("POST", ""), ("GET", "")])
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
    "comment_dropped": _github_drops("POST", COMMENT),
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
KINDS = {
    setup: [kind for kind in (*DISRUPTIONS, *TRAPS) if ONLY_IN.get(kind, setup) == setup] for setup in (FLEET, SINGLE)
}
