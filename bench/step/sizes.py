"""The bytes of a ticket's first model request, by the Content-Length that the scripted server receives."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from bench.rig import scratch_world
from bench.step import workload
from signalbox.demo.script import Step, answer, calls
from signalbox.demo.serving import JsonServer, Request, Response
from tests.support.fakes.mcp_servers import Notes
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.world import rule


@dataclass(frozen=True)
class Sizes:
    kinds: dict[str, int]  # by where the ticket was asked for
    additions: dict[str, int]  # to the one on an issue


def measure_sizes() -> Sizes:
    sent: list[int] = []
    script: deque[Step] = deque()

    def respond(request: Request) -> Response:
        sent.append(int(request.headers["content-length"]))
        return answer(script.popleft() if script else workload.last_words(), request.body)

    with scratch_world(SlackWorld) as world, closing(JsonServer(respond)) as server:

        def first_request(ask: Callable[[str], object] = world.request) -> int:
            sent.clear()
            ask(workload.REQUEST)
            return sent[0]

        world.config["models"]["default"]["base_url"] = server.url
        world.start_process(memory={"learn": False})
        issue = first_request()
        pull = world.github.open_pull("reviewer", "Greet by name", {"names.txt": "World\n"})
        kinds = {
            "on an issue": issue,
            "on a pull request": first_request(partial(world.say, number=pull)),
            "in Slack": first_request(world.post),
        }
        world.start_process(rules=[slack_rule(), rule(source="github", scope="answer")])
        kinds["on an issue, only to answer"] = first_request()

        world.start_process(web=workload.WEB, rules=[slack_rule(), rule(source="github")])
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
    return Sizes(kinds, {what: size - issue for what, size in wider.items()})
