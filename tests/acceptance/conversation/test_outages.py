"""What is said while the daemon is down."""

import re

import pytest

from tests.support.fakes.slack_workspace import MAINTAINER, REVIEWER
from tests.support.rig.waiting import until
from tests.support.rig.world import SILENCE

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def test_mentions_on_both_services_each_get_exactly_one_ticket(world):
    world.start(github={"poll_seconds": 0.1}).settle()
    world.model.otherwise = SILENCE
    world.daemon.stop()
    world.github.is_delivering = False
    missed = world.slack.post(MAINTAINER, "@signalbox in a channel")
    world.slack.dm(REVIEWER, "in a DM")
    world.github.open_issue("maintainer", "in an issue", "@signalbox hello")
    talk = world.github.open_issue("visitor", "in a comment", "No mention.")
    world.github.comment("reviewer", talk, "@signalbox hello")
    world.github.is_delivering = True

    world.start().settle()
    titles = ["in a DM", "in a channel", "in a comment", "in an issue"]
    assert sorted(ticket["title"] for ticket in world.tickets) == titles
    world.slack.announce(dict(missed))
    for delivery in list(world.github.deliveries):
        world.github.deliver(*delivery)
    world.start().catch_up()
    assert (len(world.tickets), len(world.model.requests)) == (4, 4)


def test_a_new_follow_up_does_not_overtake_a_missed_one(live):
    live.model.otherwise = SILENCE
    request = live.post()
    live.daemon.stop()
    live.slack.reply(MAINTAINER, request, "delete the file")
    catching_up = live.slack.pause("conversations.history", request["channel"])
    live.start()
    catching_up.wait_until_reached()
    live.slack.reply(MAINTAINER, request, "no, keep it")
    live.slack.post(REVIEWER, "@signalbox something new")
    until(lambda: len(live.model.requests) >= 2)
    assert "keep it" not in str(live.model.requests)
    catching_up.release()
    live.settle()
    assert re.findall("delete the file|no, keep it", str(live.model.inputs)) == ["delete the file", "no, keep it"]
