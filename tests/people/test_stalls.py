"""A look-up that keeps failing holds up only what must come after it."""

import pytest
from sqlalchemy import update

from adapters import clock
from signalbox.demo.script import says
from tests.fakes.faults import error
from tests.rig.waiting import until
from tests.rig.world import FIX, PLAN, PROPOSE
from tickets.events import STALLED
from tickets.schema import StoredEvent

pytestmark = pytest.mark.slow


def stall(world, login, text):
    fault = world.github.fail("GET", f"/{login}/permission", error(500, "Down"), times=None)
    world.github.comment(login, 1, text)
    until(lambda: "cannot look up" in world.last_event(login)["reason"], "the look-up to fail")
    return fault


def end_the_wait(db):
    db.execute(update(StoredEvent).where(StoredEvent.reason.startswith(STALLED)).values(due_at=clock.now()))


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


def test_other_people_approve_and_ship_past_a_stalled_remark(at_plan):
    stall(at_plan, "visitor", "Nice!")
    at_plan.model.will(FIX, PROPOSE, says("I opened #2."))
    at_plan.github.comment("maintainer", 1, plan_line := at_plan.approval_line())
    until(lambda: at_plan.approval_line() != plan_line, "the change's request")
    at_plan.github.comment("maintainer", 1, at_plan.approval_line())
    until(lambda: "I opened #2." in at_plan.github.posts(), "the pull request")
    assert at_plan.last_event("visitor")["decision"] == "pending"


def test_no_approval_passes_a_stalled_rejection_and_each_person_stays_in_order(at_plan):
    stall(at_plan, "reviewer", "@signalbox reject: first").clear()
    at_plan.github.comment("reviewer", 1, "@signalbox second")
    at_plan.github.comment("maintainer", 1, at_plan.approval_line())
    for login in ("reviewer", "maintainer"):
        until(lambda login=login: "waiting for the earlier" in at_plan.last_event(login)["reason"], "its turn")
    at_plan.model.otherwise = says("Understood.")
    at_plan.ledger.commit(end_the_wait)
    at_plan.settle()
    heard = "".join(at_plan.model.inputs)
    assert at_plan.gates()["plan"] == "rejected" and heard.index("first") < heard.index("second")
