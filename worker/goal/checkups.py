"""Decides when a run is worth a call to the judge."""

import structlog

from adapters.llm.messages import ModelFailure
from tickets.models.tables import Run
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.goal.drift import DriftDetector

log = structlog.get_logger()

_PROBATION_STEPS = 5
# Drift that keeps to the goal's words scores well, so the schedule goes on beside the detector, this much slower.
_BACKSTOP = 4
# A goal that the embedder cannot read makes every step look low. This bounds what that costs.
_ALARMS_IN_HAND, _STEPS_PER_ALARM = 3, 10


class Checkups:
    def __init__(self, detector: DriftDetector | None, every: int) -> None:
        self._detector = detector
        self._every = every
        self._rests_until = 0
        self._alarms_paid_at = 0  # the step by which the alarms so far are earned back

    async def is_due(self, run: Run, goal: Goal, history: History) -> bool:
        if not self._every:
            return False
        step, unjudged = run.spent_steps, run.spent_steps - run.checked_at
        if run.strikes and run.checked_at == run.warned_at:
            # Undoing the drift scores as low as the drift did, so the detector is not asked.
            return unjudged >= min(self._every, _PROBATION_STEPS)
        if self._detector is None or step < self._rests_until:
            return unjudged >= self._every
        try:
            is_suspect = await self._detector.suspects(goal, history, unjudged)
        except ModelFailure as failure:
            log.warning("embedder.failed", error=failure)
            self._rests_until = step + self._every  # or every step would sit out its time-out
            return unjudged >= self._every
        return (is_suspect and self._takes_alarm(step)) or unjudged >= self._every * _BACKSTOP

    def _takes_alarm(self, step: int) -> bool:
        paid_at = max(self._alarms_paid_at, step) + _STEPS_PER_ALARM
        if paid_at - step > _ALARMS_IN_HAND * _STEPS_PER_ALARM:
            return False
        self._alarms_paid_at = paid_at
        return True
