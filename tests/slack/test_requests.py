"""Approval requests, and their buttons."""

import pytest

from signalbox.demo.script import says
from tests.fakes.slack import buttons_of, footer_of
from tests.fakes.slack_workspace import ALICE, GENERAL
from tests.rig.world import FIX, PLAN, PROPOSE


@pytest.mark.parametrize("has_socket", [False, True], ids=["http", "socket"])
def test_buttons_take_a_request_to_a_pull_request(world, has_socket):
    (world.use_socket_mode() if has_socket else world).start()
    world.model.will(PLAN, FIX, PROPOSE, says("I opened #1."))
    asked = world.post()
    world.press()
    world.press()
    status, plan, change, reply = world.slack.messages(asked)
    assert [(buttons_of(each), footer_of(each)) for each in (plan, change)] == [({}, f"Approved by <@{ALICE}>.")] * 2
    assert "Change: approved by alice" in status["text"]
    assert reply["text"] == "I opened #1."
    assert world.slack.reactions == [(GENERAL, asked["ts"], "eyes")]
    assert len(world.branches) == 1
