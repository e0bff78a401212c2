"""A kill never hides a crash point that a send is on its way to."""

import pytest

from signalbox.demo.script import calls, says
from tests.faults.crashes.points import Fault, Targets
from tests.support.rig.waiting import until
from tests.support.rig.world import rule

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("point", ["todo.after_run", "save_reply.before_commit"], ids=["loop", "ledger"])
def test_a_send_that_has_arrived_reaches_its_point_before_another_kills(crashing, point):
    world, github, points = crashing, crashing.github, crashing.mines
    [point] = [each for each in Targets(tools="todo", commits="save_reply").points(Fault.KILL) if each.endswith(point)]
    points.arm(["labelling.after_send"])
    labelling = github.pause("POST", "/labels$")

    def second_step(_request):
        labelling.wait_until_reached()
        if point not in points.struck:
            points.arm([point])
        return calls("todo", open=["Answer"])

    world.start(rules=[rule(scope="answer", writes={"labels": ["bug"]})])
    world.will(calls("add_labels", labels=["bug"]), second_step, says("Done."))
    github.open_issue("maintainer", "A question", "@signalbox why?")
    until(lambda: point in points.struck)
    labelling.release()
    world.settle()

    assert points.struck == {point, "labelling.after_send"}
    assert (len(world.daemons), github.posts()) == (2, ["Done."])
