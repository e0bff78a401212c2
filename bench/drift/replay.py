"""Plays labelled runs to the daemon's own checkups, step by step."""

import time
from dataclasses import dataclass, field

from adapters.llm.embedding import similarity
from adapters.llm.messages import Message, Reply
from bench.drift.dataset import LabelledRun
from tickets.models.tables import Run
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.goal import chunks
from worker.goal.drift import LOW_RUN, DriftDetector
from worker.goal.judge import JudgeSchedule

WITHIN_STEPS = 5


@dataclass
class Replay:
    run: LabelledRun
    judged: list[int] = field(default_factory=list)  # the steps, from 1, after which the judge was called
    seconds: list[float] = field(default_factory=list)

    @property
    def is_caught(self) -> bool:
        return self.run.drifts and any(0 < step - self.run.on_task <= WITHIN_STEPS for step in self.judged)

    @property
    def false_alarms(self) -> int:
        return sum(step <= self.run.on_task for step in self.judged)


class FixedThreshold(DriftDetector):
    """The same passages and embedder, with a raw cosine below 0.6 as a low score."""

    async def suspects(self, goal: Goal, history: History, steps: int) -> bool:
        return steps >= LOW_RUN and all((await self.are_low(goal, history.recent))[-LOW_RUN:])

    async def are_low(self, goal: Goal, said: list[Message]) -> list[bool]:
        texts = [chunks.of_step(each, said[at:]) for at, each in enumerate(said, 1) if isinstance(each, Reply)]
        pieces = await self._embed(chunks.of_goal(goal))
        return [all(similarity(step, piece) < 0.6 for piece in pieces) for step in await self._embed(texts)]


async def replay(labelled: LabelledRun, detector: DriftDetector | None, every: int) -> Replay:
    """The judge is taken to clear every call, which only matters before the drift is caught."""
    schedule, result = JudgeSchedule(detector, every), Replay(labelled)
    run, history = Run(spent_steps=0, checked_at=0, warned_at=0, strikes=0), History([], [])
    for step in labelled.steps:
        history.recent += step
        run.spent_steps += 1
        started = time.perf_counter()
        if await schedule.is_due(run, labelled.goal, history):
            result.judged.append(run.spent_steps)
            run.checked_at = run.spent_steps
        result.seconds.append(time.perf_counter() - started)
    return result
