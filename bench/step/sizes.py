"""The bytes of a ticket's first model request, by the Content-Length that the scripted server receives."""

from collections import deque
from contextlib import closing
from dataclasses import dataclass

from bench.rig import scratch_world
from bench.step import workload
from signalbox.demo.script import Step, calls, completion
from signalbox.demo.serving import JsonServer, Request, Response
from tests.mcp_servers.servers import Notes
from tests.rig.slack_world import SlackWorld, slack_rule
from tests.rig.world import rule


@dataclass(frozen=True)
class Sizes:
    github: int
    slack: int
    additions: dict[str, int]  # to the one from GitHub


def measure_sizes() -> Sizes:
    sent: list[int] = []
    script: deque[Step] = deque()

    def respond(request: Request) -> Response:
        sent.append(int(request.headers["content-length"]))
        return Response(200, completion(script.popleft() if script else workload.last_words(), request.body))

    with scratch_world(SlackWorld) as world, closing(JsonServer(respond)) as server:

        def first_request(*, in_slack: bool = False) -> int:
            sent.clear()
            (world.post if in_slack else world.request)(workload.REQUEST)
            return sent[0]

        world.config["models"]["default"]["base_url"] = server.url
        world.start_process(memory={"learn": False})
        github, slack = first_request(), first_request(in_slack=True)

        world.start_process(web=workload.WEB)
        wider = {"`fetch` and `web_search`, with one listed host": first_request()}

        notes = Notes()
        try:
            rules = [slack_rule(), rule(source="github", mcp=["notes.*"])]
            world.start_process(web=None, mcp={"notes": notes.table()}, rules=rules)
            wider["a small MCP server's tools"] = first_request()
        finally:
            notes.stop()

        world.start_process(mcp=None, rules=[slack_rule(), rule(source="github")])
        script.extend(calls("remember", fact=fact) for fact in workload.FACTS)
        first_request()
        wider["as many recalled facts as fit"] = first_request()
    return Sizes(github, slack, {what: size - github for what, size in wider.items()})
