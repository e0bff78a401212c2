"""Loops, drift and claims of being done."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.long_runs import rules, warnings
from tests.support.fakes.model import chooses, fails
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE

pytestmark = pytest.mark.slow

READ, OTHER = calls("read_file", path="greet.sh"), calls("read_file", path="test.sh")


def busy(steps):
    return [calls("todo", open=[f"thing {number}"]) for number in range(steps)]


@pytest.mark.parametrize("circle", [[READ], [READ, OTHER]])
def test_a_loop_is_pointed_out_twice_and_then_parks_until_a_resume(live, circle):
    live.model.will(*circle * 9)
    live.request()
    assert live.state() == ("parked", "stuck") and "still looping" in live.github.posts()[-1]
    assert sum("You have repeated read_file" in text for text in live.model.inputs) == 2
    live.model.will(*circle * 3, says("Sorry."))
    live.say("@signalbox resume")
    assert live.state() == ("done", None)


def test_the_same_call_with_new_results_or_between_other_work_is_no_loop(live):
    counting = calls("shell", command="echo x >> $SCRATCH/n; wc -l < $SCRATCH/n")
    live.model.will(*[counting] * 4, *(step for other in busy(4) for step in (READ, other)), SILENCE)
    live.request()
    assert warnings(live) == []


def test_with_no_embedder_a_judge_looks_every_so_often_and_a_drifting_worker_is_realigned(world):
    world.start(worker={"judge_every": 6})
    rulings = iter([rules(True), rules(False), rules(True)])
    world.model.aside_steps["judge"] = lambda _: next(rulings)
    world.model.will(*busy(18), SILENCE)
    world.request()
    assert "restyling" not in str(world.model.requests[11]) and "restyling" in world.model.said_to("user", 12)[-1]
    assert "please fix the greeting" in world.model.asides["judge"][0]["messages"][-1]["content"]
    assert (warnings(world), world.state()) == (["goal.drifting"], ("done", None))
    assert world.ticket()["usage"]["calls"] == 19 + 3 + len(world.model.asides["learn"])


def test_a_worker_that_keeps_drifting_is_parked(world):
    world.start(worker={"judge_every": 3})
    world.model.aside_steps["judge"] = rules(False)
    world.model.will(*busy(9))
    world.request()
    assert world.state() == ("parked", "stuck") and "still drifting: It is restyling" in world.github.posts()[-1]


@pytest.mark.parametrize("answer", [says("Looks fine to me, I suppose"), fails(503), says('{"ok": "perhaps"}')])
def test_a_judge_that_fails_or_rambles_stops_nothing(world, answer):
    world.start(worker={"judge_every": 3})
    world.model.aside_steps["judge"] = answer
    world.model.will(*busy(9), says("Done."))
    world.request()
    assert (world.github.posts(), warnings(world), len(world.model.asides["judge"])) == (["Done."], [], 4)


def test_a_false_claim_of_done_is_held_back_and_the_worker_goes_on(live):
    live.model.aside_steps["judge"] = rules(False, "Nothing was edited.")
    live.model.will(PLAN, says("All fixed!"), FIX, PROPOSE)
    live.request()
    live.approve()
    assert "All fixed!" in live.model.asides["judge"][0]["messages"][-1]["content"]
    assert "Nothing was edited." in live.model.inputs[-1] and "All fixed!" not in str(live.github.posts())
    assert live.gates()["change"] == "pending"


def test_the_judge_objects_once_and_never_to_a_short_answer(live):
    live.model.aside_steps["judge"] = rules(False)
    live.model.will(says("A short answer."), *busy(8), says("All done."), says("Half is done."))
    live.request()
    live.say("@signalbox now do it")
    assert (live.github.posts(), len(live.model.asides["judge"])) == (["A short answer.", "Half is done."], 1)


def test_what_was_handed_back_is_no_part_of_the_goal(world):
    world.start(worker={"judge_every": 2})
    world.model.will(SILENCE, calls("hand_back", reason="Another subject."), *busy(2), SILENCE)
    world.model.will_triage(chooses("ignore"))
    world.request()
    world.say("@signalbox book a room for lunch")
    world.say("@signalbox and fix the farewell")
    goal = world.model.asides["judge"][-1]["messages"][-1]["content"].partition('what="steps"')[0]
    assert "fix the greeting" in goal and "fix the farewell" in goal and "lunch" not in goal
