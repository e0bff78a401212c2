"""`kill -9` before Slack has its acknowledgement. `tests/faults/crashes` has the writes to Slack."""

import pytest

from signalbox.demo.script import says
from tests.support.fakes.slack_workspace import MAINTAINER

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400), pytest.mark.with_slack]


def test_a_kill_before_the_ack_leaves_slack_to_deliver_again(sandboxed):
    world = sandboxed.use_socket_mode()
    world.start_process({"SIGNALBOX_CRASH_AT": "store_events.before_commit"}, slack={"catch_up_seconds": 0})
    asked = world.slack.post(MAINTAINER, "@signalbox why?")
    assert (world.daemon.process.wait(30), world.slack.acks, world.events) == (-9, [], [])
    world.model.will(says("Because."))
    world.start_process().slack.announce(asked)
    world.settle()
    assert world.slack.posts() == ["Because."]
