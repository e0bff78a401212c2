"""Plays the worst texts through the daemon, at GitHub's and Slack's size limits."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import typer

from bench.figures import Scorecard, cpu_seconds
from bench.rig import scratch_world
from bench.text.texts import NAMES, PLAIN, text_of
from signalbox.demo.script import says
from tests.support.fakes.slack import as_slack_writes
from tests.support.fakes.slack_workspace import MAINTAINER, OUTSIDER
from tests.support.rig.console import make_token, signed_in
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.world import rule

GITHUB_CHARS, SLACK_CHARS = 65_536, 40_000
MAX_CPU_SECONDS, MAX_MEGABYTES, MAX_ACK_SECONDS = 1, 100, 1
_PING_SECONDS = 0.1


class Player:
    def __init__(self, world: Any) -> None:
        self._world = world
        self._console, _ = signed_in(world, make_token(world))

    def on_github(self, name: str, login: str) -> None:
        text = text_of(name, GITHUB_CHARS)
        self._play(text, lambda: self._world.request(text, login), is_allowed=login == "maintainer")

    def in_slack(self, name: str, user: str) -> None:
        """With its copy in blocks, as Slack sends it, and a forwarded message of the same size."""
        text = text_of(name, SLACK_CHARS)
        section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
        fields = {
            "blocks": [{"type": "rich_text", "elements": [section]}],
            "attachments": [{"is_share": True, "text": as_slack_writes(text)}],
        }
        self._play(text, lambda: self._world.post(text, user, **fields), is_allowed=user == MAINTAINER)

    def _play(self, text: str, send: Callable[[], object], *, is_allowed: bool) -> None:
        """A member's text goes on to the model, back in its reply, and into the ticket's pages."""
        world = self._world
        world.model.otherwise = says(text)
        tickets = len(world.tickets)
        send()
        if len(world.tickets) != tickets + is_allowed:
            raise RuntimeError(f"it opened {len(world.tickets) - tickets} tickets")
        if is_allowed:
            if (state := world.state(tickets + 1)) != ("done", None):
                raise RuntimeError(f"its ticket is {state}")
            for page in ("", "/transcript"):
                self._console.get(f"/tickets/T-{tickets + 1}{page}").raise_for_status()


@contextmanager
def _other_deliveries(world: Any) -> Iterator[list[float]]:
    """How long each waited to be acknowledged."""
    waits: list[float] = []
    is_over = Event()

    def deliver() -> None:
        while not is_over.wait(_PING_SECONDS):
            began = time.perf_counter()
            world.github.post_webhook("ping", b'{"zen": "%d"}' % time.time_ns()).raise_for_status()
            waits.append(time.perf_counter() - began)

    with ThreadPoolExecutor(1) as pool:
        delivering = pool.submit(deliver)
        try:
            yield waits
        finally:
            is_over.set()
    delivering.result()


def _megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main(each: bool = False) -> None:
    """--each prints every text's figures."""
    card = Scorecard(f"The worst of {len(NAMES)} texts")
    with scratch_world(SlackWorld) as world:
        world.start_process(rules=[slack_rule(scope="answer"), rule(source="github", scope="answer")])
        pid, player = world.daemon.process.pid, Player(world)
        ways: dict[str, Callable[[str], None]] = {
            "GitHub, an outsider": lambda name: player.on_github(name, "visitor"),
            "GitHub, a member": lambda name: player.on_github(name, "maintainer"),
            "Slack, an outsider": lambda name: player.in_slack(name, OUTSIDER),
            "Slack, a member": lambda name: player.in_slack(name, MAINTAINER),
        }
        for play in ways.values():
            play(PLAIN)  # what is loaded on first use is no text's cost
        at_rest, peak = _megabytes(pid, "VmRSS"), 0.0
        with _other_deliveries(world) as waits:
            for way, play in ways.items():
                seconds, megabytes = {}, {}
                for name in NAMES:
                    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
                    began, held = cpu_seconds([pid]), _megabytes(pid, "VmRSS")
                    play(name)
                    seconds[name], megabytes[name] = cpu_seconds([pid]) - began, _megabytes(pid, "VmHWM") - held
                    peak = max(peak, held + megabytes[name])
                    if each:
                        card.note(f"  {name}", f"{seconds[name]:.2f} s, {megabytes[name]:.0f} MB")
                card.note(f"{way}: {PLAIN}", f"{seconds[PLAIN]:.2f} s")
                for costs, most, style in (
                    (seconds, MAX_CPU_SECONDS, "{:.2f} s"),
                    (megabytes, MAX_MEGABYTES, "{:.0f} MB"),
                ):
                    worst = max(costs, key=costs.__getitem__)
                    card.at_most(f"{way}: {worst}", costs[worst], most, style)
        card.note("The daemon's memory, at first and at its peak", f"{at_rest:.0f} and {peak:.0f} MB")
        card.at_most(f"Slowest of {len(waits)} other deliveries", max(waits), MAX_ACK_SECONDS, "{:.2f} s")
    card.close()


if __name__ == "__main__":
    typer.run(main)
