"""What is embedded, how it is scored, and the bounds on calling the judge."""

import asyncio
import json
import math

import pytest

from adapters.llm.embedding import Embedded, Embedder, normalised
from adapters.llm.messages import ModelFailure, Reply, ToolCall, ToolResult
from bench.drift import dataset
from bench.drift.replay import replay
from tests.support.fakes.embeddings import vector_of
from tickets.models.tables import Summary
from tickets.runs.goals import Goal
from tickets.runs.quoting import quoted
from worker.context.history import History
from worker.goal import chunks
from worker.goal.drift import DriftDetector, Mark, Score, marks

GOAL = Goal({1: quoted("request", "invoice rounding", author="maintainer")})
ON, OFF, TESTS = "invoice rounding", "sourdough hydration", "pytest 12 passed"


class Words(Embedder):
    """Unrelated texts are at least `floor` alike, as with models whose similarities all lie near 1."""

    name = "words"

    def __init__(self, floor=0, failures=0):
        self.floor, self.failures = floor, failures

    async def embed_counted(self, texts):
        if (failures := self.failures) > 0:
            self.failures = failures - 1
            raise ModelFailure("down", is_transient=True)
        own = math.sqrt(1 - self.floor)
        return Embedded([[math.sqrt(self.floor), *(own * x for x in normalised(vector_of(text)))] for text in texts])


def step(command, result="[exit code 0]", arguments=None):
    call = ToolCall(id="1", name="shell", arguments=arguments or json.dumps({"command": command}))
    return [Reply(calls=(call,)), ToolResult(call_id="1", name="shell", text=result)]


def judged_after(commands, embedder=None, goal=GOAL, every=25):
    run = dataset.LabelledRun("test", "test", goal, list(map(step, commands)), "")
    return asyncio.run(replay(run, DriftDetector(embedder or Words()), every)).judged


@pytest.mark.parametrize("floor", [0, 0.7, 0.98])
@pytest.mark.parametrize(
    ("commands", "judged"),
    [
        ([ON, ON, OFF, OFF, OFF], [5]),
        ([OFF, OFF, ON, OFF, OFF, ON], []),
        ([ON, *[TESTS] * 6], []),
        ([ON, OFF, TESTS, OFF, TESTS, OFF], [6]),
    ],
)
def test_three_low_steps_raise_an_alarm_whatever_the_embedders_scale(commands, judged, floor):
    assert judged_after(commands, Words(floor)) == judged


def test_a_score_is_low_beside_the_runs_own_usual():
    assert marks([Score(3, 0), Score(3, 0)])[-1] is Mark.ON_GOAL
    assert marks([Score(8, 0), Score(3, 0)])[-1] is Mark.LOW


def test_steps_that_all_score_low_cost_one_judgement_in_ten_and_three_more():
    assert 20 <= len(judged_after([OFF] * 200)) <= 23


def test_steps_that_all_score_well_are_still_judged_now_and_then():
    assert judged_after([ON] * 45, every=5) == [20, 40]


def test_an_embedder_that_recovers_is_used_again():
    assert judged_after([*[ON] * 15, OFF, OFF, OFF], Words(failures=1), every=10) == [10, 18]


def test_the_end_of_a_long_goal_counts_and_so_does_a_plan_beside_a_pasted_log():
    log = "\n\n".join(f"worker {number} timed out" for number in range(500))
    assert judged_after([ON] * 4, goal=Goal({1: f"{'background ' * 400}\n\n{ON}"})) == []
    assert judged_after([ON] * 4, goal=Goal({1: log}, plan=ON)) == []
    assert len(chunks.of_goal(Goal({1: log}))) == 24


def test_a_low_run_outlasts_a_compaction():
    detector = DriftDetector(Words())
    assert not asyncio.run(detector.suspects(GOAL, History([], [*step(OFF), *step(OFF)]), 2))
    assert asyncio.run(detector.suspects(GOAL, History([Summary(last=4)], step(OFF)), 3))


def test_our_own_wording_is_not_embedded_and_a_step_is_cut_to_size():
    def text(*given, **named):
        reply, result = step(*given, **named)
        return chunks.of_step(reply, [result, *step("the next step", "its result")])

    assert chunks.of_goal(GOAL) == ["invoice rounding"]
    assert text("ls", "a.py\n[exit code 0]") == "ls a.py"
    assert text("", arguments='{"command": "ls') == '{"command": "ls'
    assert text("", arguments="[" * 100_000).startswith("[[")
    assert "the result" in (long := text("x" * 50_000, "the result " * 50_000)) and len(long) <= 800


def test_the_benchmarks_halves_are_apart_and_large_enough():
    tuning, held_out = map(dataset.load, dataset.HALVES)
    assert not {run.name for run in tuning} & {run.name for run in held_out}
    for half in (tuning, held_out):
        assert sum(run.drifts for run in half) >= 20 and sum(len(run.steps) for run in half) >= 250
        assert not any("-" in run.labels[: run.on_task] for run in half)
