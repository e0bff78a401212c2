"""How soon after a webhook the worker's model is asked."""

from collections.abc import Callable
from statistics import median
from typing import Any

import typer

from bench.figures import Scorecard, p95
from bench.rig import Stopwatch, scratch_world
from signalbox.demo.script import calls, says
from tests.support.fakes.slack_workspace import MAINTAINER
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.world import rule

MAX_MILLISECONDS = 100
_WARM_UPS = 3


def main(samples: int = 60) -> None:
    card = Scorecard(f"From a webhook to the model request, p95 of {samples}")
    with scratch_world(SlackWorld) as world:
        world.start_process(rules=[slack_rule(repos=None, scope="answer"), rule(source="github")])
        watch, github = Stopwatch(world, says("Done.")), world.github

        def measure(what: str, cause: Callable[[], Any]) -> None:
            taken = [1000 * watch.seconds_to_request(cause) for _ in range(_WARM_UPS + samples)][_WARM_UPS:]
            card.at_most(f"{what} (median {median(taken):.0f} ms)", p95(taken), MAX_MILLISECONDS, "{:.0f} ms")

        measure("A new ticket, and its checkout", lambda: github.open_issue("maintainer", "Why", "@signalbox why?"))
        measure("A new ticket with no repository", lambda: world.slack.post(MAINTAINER, "@signalbox why?"))
        measure("A follow-up that reopens", lambda: github.comment("maintainer", 1, "@signalbox and then?"))
        watch.answer = calls("ask", question="Which one?")
        measure("A follow-up to a waiting worker", lambda: github.comment("maintainer", 1, "@signalbox that one"))
    card.close()


if __name__ == "__main__":
    typer.run(main)
