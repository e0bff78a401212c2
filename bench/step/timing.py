"""Times the daemon's steps at the scripted server, and has the baseline repeat each one straight afterwards."""

import gc
import json
import os
import time
from collections.abc import Container
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from adapters.llm.settings import ModelSettings
from bench.rig import scratch_world
from bench.step import workload
from bench.step.baseline import Baseline, Body, baseline_process
from signalbox.demo.script import answer
from signalbox.demo.serving import JsonServer, Request, Response

_UNLIMITED = {"steps": 1_000_000, "tokens": 10**12}
_SECONDS_A_STEP = 2


@dataclass(frozen=True)
class Timed:
    """From one reply to the next request for work: a command, and any call to the judge or for a summary."""

    daemon: float
    baseline: float
    messages: int

    @property
    def overhead(self) -> float:
        return self.daemon - self.baseline


@dataclass(frozen=True)
class Timings:
    steps: dict[int, Timed]
    flush: float  # of one page to the ledger's disk


class _Script:
    """One ticket's model. The time that it spends on an answer is counted for neither side."""

    def __init__(self, steps: int, timed: Container[int], baseline: Baseline) -> None:
        self.finished: Future[dict[int, Timed]] = Future()
        self._steps = steps
        self._timed = timed
        self._baseline = baseline
        self._found: dict[int, Timed] = {}
        self._step = 0
        self._answered_at = self._daemon_seconds = self._own_seconds = 0.0
        self._asked: list[Body] = []
        self._repeated: list[Body] = []

    def respond(self, request: Request) -> Response:
        arrived_at = time.perf_counter()
        try:
            if request.path.startswith("/baseline"):
                self._repeated.append(request.body)
                response = _answer(request.body, self._step)
                self._own_seconds += time.perf_counter() - arrived_at
            else:
                self._daemon_seconds += arrived_at - self._answered_at
                response = self._answer_daemon(request.body)
                self._answered_at = time.perf_counter()
        except Exception as error:
            self.finished.set_exception(error)
            raise
        return response

    def _answer_daemon(self, body: Body) -> Response:
        self._asked.append(body)
        if "tools" not in body:
            return _answer(body, self._step)
        if self._step in self._timed:
            self._found[self._step] = Timed(self._daemon_seconds, self._repeat(body), len(body["messages"]))
        self._step, self._daemon_seconds, self._asked = self._step + 1, 0, []
        if self._step > self._steps:
            self.finished.set_result(self._found)
            return answer(workload.last_words(), body)
        return _answer(body, self._step)

    def _repeat(self, body: Body) -> float:
        command = json.loads(workload.echo(self._step)["tool_calls"][0]["function"]["arguments"])["command"]
        if (said := body["messages"][-1]["content"]) != f"{command.removeprefix('echo ')}\n[exit code 0]":
            raise RuntimeError(f"step {self._step} did not end with its command's output, but with {said!r}")
        self._own_seconds, self._repeated = 0, []
        seconds = self._baseline.repeat(command, self._asked)
        if self._repeated != self._asked:
            raise RuntimeError(f"the baseline's requests differ from the daemon's at step {self._step}")
        return seconds - self._own_seconds


def _answer(body: Body, step: int) -> Response:
    reply = workload.echo(step) if "tools" in body else workload.aside(body["messages"][0]["content"])
    return answer(reply, body)


def time_steps(steps: int) -> Timings:
    timed = {step for stretch in workload.stretches(steps) for step in stretch}
    tickets = [(workload.WARM_UP_STEPS, set(range(1, workload.WARM_UP_STEPS + 1))), (steps, timed)]
    scripts: list[_Script] = []
    with scratch_world() as world, closing(JsonServer(lambda request: scripts[-1].respond(request))) as server:
        model = world.config["models"]["default"]
        model["base_url"] = f"{server.url}/daemon"
        world.start_process(budgets={"ticket": _UNLIMITED}, memory={"learn": False})
        settings = ModelSettings.model_validate(model | {"base_url": f"{server.url}/baseline"})
        with baseline_process(settings, world.folder / "baseline") as baseline:
            gc.freeze()  # the server's own pauses would fall on one side or the other
            for length, chosen in tickets:
                scripts.append(_Script(length, chosen, baseline))
                world.github.open_issue("maintainer", "The greeting is misspelt", workload.REQUEST)
                found = scripts[-1].finished.result(60 + length * _SECONDS_A_STEP)
                world.settle()
        return Timings(found, _flush_seconds(world.folder / "flushed"))


def _flush_seconds(path: Path) -> float:
    seconds = []
    with path.open("wb", buffering=0) as file:
        for _ in range(workload.STRETCH):
            began = time.perf_counter()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            seconds.append(time.perf_counter() - began)
    return median(seconds)
