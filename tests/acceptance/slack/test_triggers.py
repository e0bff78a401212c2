"""Which messages start work, through the whole daemon."""

import pytest

from signalbox.demo.script import says
from tests.support.fakes.slack import thread_of
from tests.support.fakes.slack_workspace import BOT, GENERAL, GUEST, MAINTAINER, OTHER_BOT, OUTSIDER, UNJOINED, dm_of
from tests.support.rig.slack_world import slack_rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def test_one_post_is_one_trigger_however_it_arrives(live):
    live.model.will(says("Once."))
    asked = live.slack.post(MAINTAINER, "@signalbox why?")
    for _ in range(3):
        live.slack.announce(asked)
    live.slack.unfurl(asked)
    live.catch_up()
    assert (len(live.tickets), live.slack.posts(asked), len(live.model.requests)) == (1, ["Once."], 1)


def test_what_is_no_request_costs_no_model_call(live):
    for text in ("no mention", "`@signalbox` is its name", "> @signalbox do it", "```@signalbox do it```"):
        live.slack.post(MAINTAINER, text)
    for sender in (OTHER_BOT, BOT, GUEST, OUTSIDER):
        live.slack.post(sender, "@signalbox do it")
    live.slack.dm(GUEST, "do it")
    live.settle()
    assert {event["decision"] for event in live.events} == {"dropped"}
    assert (live.model.requests, live.slack.writes) == ([], [])


def test_a_guest_who_is_named_may_ask(world):
    world.start(rules=[slack_rule(senders=[f"slack:{GUEST}"])]).model.will(says("Yes."))
    assert world.slack.posts(world.post(user=GUEST)) == ["Yes."]


def test_only_the_edit_that_adds_the_mention_triggers(live):
    live.model.will(says("Once."))
    asked = live.post("why?")
    live.slack.edit(asked, "@signalbox why?")
    live.settle()
    live.slack.edit(asked, "@signalbox why not?")
    live.catch_up()
    assert (live.slack.posts(asked), len(live.model.requests)) == (["Once."], 1)


def test_a_dm_needs_no_mention(live):
    live.model.will(says("Hello."))
    assert live.slack.posts(live.dm("hello")) == live.slack.posts(dm_of(MAINTAINER)) == ["Hello."]


def test_a_reply_that_is_also_sent_to_the_channel_is_a_follow_up(live):
    live.model.will(says("One."), says("Two."))
    asked = live.post()
    live.reply(asked, "and then?", subtype="thread_broadcast")
    assert (len(live.tickets), live.slack.posts(asked)) == (1, ["One.", "Two."])


def test_a_slash_command_that_asks_for_work_gets_one_thread(live):
    live.model.will(says("Because."))
    live.slack.deliver(live.command("why is <T> slow?"))
    live.settle()
    opening, reply = live.slack.messages(GENERAL)
    assert (opening["text"], reply["text"]) == ("maintainer asked: why is &lt;T&gt; slow?", "Because.")
    assert thread_of(reply) == thread_of(opening)


def test_a_slash_command_where_the_app_cannot_post_says_so(live):
    live.command("why?", channel=UNJOINED)
    [answer] = live.slack.whispered(MAINTAINER)
    assert "invite the app" in answer and live.tickets == []


def test_observing_writes_nothing(world):
    world.start(mode="observe").post()
    world.command("status")
    world.command("why?", user=GUEST)
    assert (world.events[0]["decision"], world.events[0]["observed"]) == ("opened", True)
    assert world.slack.writes == []
