import pytest

from signalbox.demo.script import says
from tests.support.fakes.model import fails
from tests.support.fakes.slack_workspace import MAINTAINER, RANDOM
from tests.support.rig.waiting import until
from tickets.reports import attention

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def test_a_failing_model_reaches_the_operator_once_through_a_restart_and_clears_when_it_recovers(world):
    def listed():
        return [need.headline for need in world.ledger.query(attention.page).items if need.kind == "alarm"]

    world.model.otherwise = fails(401, "Incorrect API key provided", code="invalid_api_key")
    world.start(watchdog={"every_seconds": 0.1, "model_minutes": 0.001, "channel": RANDOM})
    for _ in range(3):
        world.slack.post(MAINTAINER, "@signalbox hello")
    until(lambda: world.slack.posts(RANDOM), "the alarm")
    (headline,) = listed()
    assert headline.startswith("The model for work is failing")  # a fleet's also names the host
    assert len(world.daemon.logged("alarm.raised")) == 1

    world.start()
    world.model.otherwise = says("Hello.")
    world.post()
    until(lambda: not listed(), "the alarm to clear")
    world.settle()
    (notice,) = world.slack.posts(RANDOM)
    assert "its key was refused; check MODEL_API_KEY" in notice
    assert not world.daemon.logged("alarm.raised")
