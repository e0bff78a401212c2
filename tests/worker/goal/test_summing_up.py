"""When a sub-agent is warned, and when it is told to sum up."""

import pytest

from tickets.models.tables import Run
from worker.goal.summing_up import notice


@pytest.mark.parametrize(("max_steps", "warned_after"), [(1, []), (2, [1]), (5, [3]), (30, [24]), (100, [90])])
def test_each_notice_comes_once_however_often_a_step_is_begun(max_steps, warned_after):
    run, told = Run(warned_at=0), []
    for run.spent_steps in sorted([*range(max_steps + 1)] * 2):
        told += [run.spent_steps] if notice(run, [], max_steps) else []
    assert told == [*warned_after, max_steps] and "reached its limit" in run.result
