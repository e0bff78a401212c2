import re

import pytest

from signalbox.demo.script import says
from tests.support.fakes.slack import thread_of
from tests.support.fakes.slack_server import rate_limit
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, PRIVATE, RANDOM, REVIEWER, dm_of
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import PLAN, SILENCE

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

DAY = 86_400


@pytest.fixture
def down(live):
    """It has run before, and is stopped."""
    live.settle()
    live.daemon.stop()
    return live


def test_the_first_start_replays_no_history(world):
    old = world.slack.post(MAINTAINER, "@signalbox an old request", ago=30)
    world.slack.reply(MAINTAINER, old, "@signalbox an old reply", ago=20)
    world.start().catch_up()
    assert world.slack.calls("conversations.history") and world.events == []


def test_each_mention_made_during_an_outage_gets_one_ticket(down):
    slack, slack.page_size = down.slack, 2
    last_week = slack.post(REVIEWER, "some talk", ago=5 * DAY)
    missed = [slack.post(MAINTAINER, "@signalbox why?", channel) for channel in (GENERAL, GENERAL, PRIVATE)]
    missed += [
        slack.dm(REVIEWER, "why?"),
        slack.reply(MAINTAINER, last_week, "@signalbox why?", subtype="thread_broadcast"),
    ]
    down.model.will(*[says("Because.")] * len(missed))
    down.start().settle()
    for message in missed:  # Slack's own retries
        slack.announce(message)
    down.catch_up()
    assert sorted(map(thread_of, slack.messages())) == sorted(map(thread_of, missed))
    assert len(down.tickets) == len(missed)


def test_follow_ups_arrive_once_and_in_order_however_old_their_thread(live):
    live.model.will(PLAN)
    last_month = live.slack.post(REVIEWER, "some talk", ago=30 * DAY)
    live.reply(last_month, "@signalbox fix it")
    live.daemon.stop()
    live.slack.page_size = 2
    for number in range(5):
        live.slack.reply(MAINTAINER, last_month, f"follow-up {number}")
    live.model.will(*[SILENCE] * 5)
    live.start().catch_up()
    assert re.findall(r"follow-up (\d)", str(live.model.requests[-1]["messages"])) == list("01234")


def test_an_edit_during_an_outage_triggers_if_it_adds_the_mention(live):
    live.model.will(says("Once."))
    asked = live.post("why?")
    live.daemon.stop()
    live.slack.edit(asked, "@signalbox why?")
    live.start().catch_up()
    assert live.slack.posts(asked) == ["Once."]


def test_an_approval_that_is_found_already_edited_does_not_count(live):
    live.model.will(PLAN)
    asked = live.post()
    live.daemon.stop()
    live.slack.edit(live.slack.reply(REVIEWER, asked, "hm"), "@signalbox approve")
    live.start().settle()
    assert live.gates()["plan"] == "pending" and "not in an edit" in live.last_event(REVIEWER)["reason"]


def test_only_conversations_that_a_rule_covers_are_read(world):
    world.slack.dm(MAINTAINER, "hello", ago=30)
    world.start(rules=[slack_rule(channels=[RANDOM, "dm"])]).settle()
    assert {call["channel"] for call in world.slack.calls("conversations.history")} == {RANDOM, dm_of(MAINTAINER)}


def test_a_rate_limit_does_not_start_the_reading_over(down):
    parents = [down.slack.post(MAINTAINER, "some talk") for _ in range(3)]
    for parent in parents:
        down.slack.reply(REVIEWER, parent, "more talk")
    down.slack.fail("conversations.replies", rate_limit(1), containing=parents[0]["ts"])
    down.start().settle()
    assert (len(down.events), len(down.slack.calls("conversations.replies"))) == (6, 4)
