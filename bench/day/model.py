"""Has the fake model play a day's tasks, and take the time that the workload gives each call."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from bench.day.workload import SHORT_CALL_SECONDS, Day, Kind, Task
from signalbox.demo.script import Step, calls, says
from tests.support.fakes.model import chooses

Request = dict[str, Any]


def result_of(task: Task) -> str:
    return f"The result of {task.mark}"


class DayModel:
    def __init__(self, fake: Any, day: Day) -> None:
        self._newest: dict[Task, Request] = {}  # of each worker, so it holds all that the worker was told
        self.called_at: dict[Task, list[float]] = defaultdict(list)
        self._tasks = day.tasks
        self._questions = {
            each.text.removeprefix("@signalbox") for each in day.messages if each.kind is Kind.STATUS_QUESTION
        }
        fake.otherwise = self._work
        fake.will_triage(*[self._triage] * len(day.messages))
        fake.aside_steps = {verb: _shortly(step) for verb, step in fake.aside_steps.items()}

    def told(self, task: Task, role: str) -> list[str]:
        messages = self._newest[task]["messages"] if task in self._newest else []
        return [each["content"] for each in messages if each["role"] == role]

    def _triage(self, request: Request) -> Any:
        time.sleep(SHORT_CALL_SECONDS)
        burst = request["messages"][-1]["content"].partition("<message")[2]
        if any(task.mark in burst for task in self._tasks):
            return chooses("open")
        if any(question in burst for question in self._questions):
            return chooses("answer", reply="These are the open tickets.")
        return chooses("ignore")

    def _work(self, request: Request) -> Step:
        inputs = "".join(each["content"] for each in request["messages"] if each["role"] == "user")
        task = next(task for task in self._tasks if task.mark in inputs)
        self._newest[task] = request
        self.called_at[task].append(time.time())
        done = sum(each["role"] == "assistant" for each in request["messages"])
        if done >= len(task.steps):
            time.sleep(SHORT_CALL_SECONDS)
            is_news = task.is_change and done == len(task.steps)
            return says("The pull request is open.") if is_news else calls("stay_silent")
        step = task.steps[done]
        time.sleep(step.model_seconds)
        if step.command:
            return calls("shell", command=step.command)
        if task.is_change:
            return calls("propose_change", title=result_of(task), body="The test passes.")
        return says(result_of(task))


def _shortly(step: Step) -> Callable[[Request], Step]:
    def answer(_: Request) -> Step:
        time.sleep(SHORT_CALL_SECONDS)
        return step

    return answer
