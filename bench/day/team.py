"""Plays a day to the real daemon through the fake Slack and GitHub, and reads from their records what came of it."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from typing import Any

from bench.day.baselines import Waits
from bench.day.model import DayModel, result_of
from bench.day.workload import (
    AGENT_CHANNEL,
    DEV_CHANNEL,
    FILES,
    PEOPLE,
    SCALE,
    SOCIAL_CHANNEL,
    Day,
    Kind,
    Message,
    Task,
)
from bench.figures import cpu_seconds
from router.slack.settings import SlackSettings
from tests.support.fakes.slack import markdown_of
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO
from tickets.models.settings import Timing

SETTLE_SECONDS = Timing().settle_seconds / SCALE
# A call that was on its way when the stop came may still arrive.
_SECONDS_TO_STOP = 2

# No gate waits for a person, whose time would be the same in every design.
_WORK = {"repos": [REPO], "senders": ["slack:members"], "scope": "change", "gates": []}
_RULES = [
    {"name": "agent-channel", "source": "slack", "channels": [AGENT_CHANNEL], "action": "triage", **_WORK},
    {"name": "mentions", "source": "slack", "mention": True, "action": "triage", **_WORK},
    {"name": "red-main", "events": ["ci.failed"], "action": "open", "report_to": DEV_CHANNEL, **_WORK},
]


class Team:
    def __init__(self, world: Any, day: Day) -> None:
        self.world = world
        self.day = day
        self.posted: dict[Message, dict[str, Any]] = {}  # as Slack recorded each
        self._sent_at: dict[Message, float] = {}
        self._model = DayModel(world.model, day)
        self._main = world.remote.commit("main", FILES, "Add the rates")
        for person in PEOPLE:
            world.slack.add_user(person)
        for channel in (AGENT_CHANNEL, DEV_CHANNEL, SOCIAL_CHANNEL):
            world.slack.add_channel(channel)
        del world.config["github"]["poll_seconds"]
        world.start_process(
            rules=_RULES,
            timing={"settle_seconds": SETTLE_SECONDS},
            slack={"posts_per_second": SlackSettings().posts_per_second * SCALE},
        )

    @property
    def cpu_seconds(self) -> float:
        return cpu_seconds([self.world.daemon.process.pid])

    def wait_until_started(self) -> None:
        """It goes on loading libraries after it has begun to listen."""

        def is_quiet() -> bool:
            before = self.cpu_seconds
            time.sleep(0.5)
            return self.cpu_seconds - before < 0.05

        until(is_quiet, "the daemon to finish starting")

    async def play(self) -> None:
        began = time.monotonic()
        await asyncio.gather(*(self._play_thread(thread, began) for thread in self.day.threads))
        # Not `settle`, whose busy polling would slow the tasks that still run.
        await asyncio.to_thread(until, self.world.is_idle, "the day's work to end", seconds=120, every=1)

    def waits(self) -> Waits:
        requests = (each for each in self.day.messages if each.is_request and each.task not in self.day.cancelled)
        return {each.task: self._results(each)[0] - self._sent_at[each] for each in requests if each.task}

    def faults(self) -> list[str]:
        found = [
            f"seed {self.day.seed}: {message.text!r} {fault}"
            for message in self.day.messages
            for fault in self._faults_of(message)
        ]
        if (opened := len(self.world.tickets)) != len(self.day.tasks):
            found.append(f"seed {self.day.seed}: {len(self.day.tasks)} requests opened {opened} tickets")
        return found

    async def _play_thread(self, thread: list[Message], began: float) -> None:
        for message in thread:
            await asyncio.sleep(began + message.at - time.monotonic())
            await asyncio.to_thread(self._send, message, self.posted.get(thread[0]))

    def _send(self, message: Message, first: dict[str, Any] | None) -> None:
        self._sent_at[message] = time.time()
        github, slack = self.world.github, self.world.slack
        if message.kind is Kind.RED_MAIN:
            github.finish_job(self._main, "test", "failure", message.text, branch="main")
        elif message.kind is Kind.CI_RESULT:
            github.finish_job(secrets.token_hex(20), "test", message.text, branch="feature")
        else:
            thread_ts = first["ts"] if first else None
            self.posted[message] = slack.post(message.sender, message.text, message.channel, thread_ts=thread_ts)

    def _results(self, request: Message) -> list[float]:
        """When GitHub opened the pull request, or Slack took the reply in the request's thread."""
        assert request.task
        result, github = result_of(request.task), self.world.github
        if request.task.is_change:
            to_wall_clock = time.time() - time.monotonic()
            numbers = (number for number, pull in github.pulls.items() if pull["title"] == result)
            return [github.moments[number, "opened"] + to_wall_clock for number in numbers]
        replies = self.world.slack.messages(self.posted[request])
        return [float(reply["ts"]) for reply in replies if markdown_of(reply) == result]

    def _faults_of(self, message: Message) -> Iterator[str]:
        task = message.task
        if message.kind is Kind.STATUS_QUESTION and len(self.world.slack.messages(self.posted[message])) != 1:
            yield "did not get one answer"
        if task is None:
            return
        is_cancelled = task in self.day.cancelled
        if message.is_request and len(results := self._results(message)) != (0 if is_cancelled else 1):
            yield f"got {len(results)} results"
        if message.is_request and not is_cancelled and not self._has_run_commands(task):
            yield "did not have all its commands succeed"
        # A task can be stopped while it still waits for a slot.
        is_owed = message.kind is Kind.FOLLOW_UP and (not is_cancelled or len(self._model.called_at[task]) > 1)
        if is_owed and (times := "".join(self._model.told(task, "user")).count(message.text)) != 1:
            yield f"reached its worker {times} times"
        stopped_by = self._sent_at[message] + _SECONDS_TO_STOP
        if message.kind is Kind.STOP and any(moment > stopped_by for moment in self._model.called_at[task]):
            yield f"did not stop {task.mark}"

    def _has_run_commands(self, task: Task) -> bool:
        return sum("exit code 0" in result for result in self._model.told(task, "tool")) == len(task.steps) - 1
