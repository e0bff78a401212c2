"""A look-up that keeps failing keeps its thread in order, but holds up no stop."""

import pytest
from sqlalchemy import update

from adapters import clock
from signalbox.demo.script import says
from tests.support.fakes.faults import error
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN
from tickets.models.states import EventWait
from tickets.models.tables import StoredEvent

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def stall(world, login, text):
    fault = world.github.fail("GET", f"/{login}/permission", error(500, "Down"), times=None)
    world.github.comment(login, 1, text)
    until(lambda: "cannot look up" in world.last_event(login)["reason"], "the look-up to fail")
    return fault


def end_the_wait(db):
    db.execute(update(StoredEvent).where(StoredEvent.waits_for(EventWait.RETRY)).values(due_at=clock.now()))


@pytest.fixture
def at_plan(world):
    world.start(timing={"retry_seconds": 600}).model.will(PLAN)
    world.request()
    return world


def test_a_requesters_stop_passes_their_own_stalled_message_which_then_starts_nothing(at_plan):
    stall(at_plan, "maintainer", "@signalbox and the farewell too")
    at_plan.say("@signalbox stop")
    assert [ticket["state"] for ticket in at_plan.tickets] == ["cancelled"]
    assert any("stopped the work" in event["reason"] for event in at_plan.events)


def test_no_approval_passes_a_stalled_rejection_and_the_thread_stays_in_order(at_plan):
    stall(at_plan, "reviewer", "@signalbox reject: first").clear()
    at_plan.github.comment("maintainer", 1, "@signalbox second")
    at_plan.github.comment("maintainer", 1, at_plan.approval_line())
    until(lambda: "waiting for the earlier" in at_plan.last_event("maintainer")["reason"], "its turn")
    at_plan.model.otherwise = says("Understood.")
    at_plan.ledger.commit(end_the_wait)
    at_plan.settle()
    heard = "".join(at_plan.model.inputs)
    assert at_plan.gates()["plan"] == "rejected" and heard.index("first") < heard.index("second")
