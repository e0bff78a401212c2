import pytest

from rules.decisions import Situation
from rules.events import Actor, Exposure, Place
from rules.policy import Policy
from rules.refusal_hints import could_earn_hint, hint_for
from tests.support.builders.values import comment
from tests.support.fakes.slack_workspace import GUEST, MAINTAINER, OTHER_BOT, OUTSIDER, RANDOM, REVIEWER
from tests.support.rig.slack_world import slack_rule

pytestmark = pytest.mark.with_slack

ALLOW = slack_rule(senders=[MAINTAINER], channels=["C0GENERAL"])
DROP = {"name": "bar", "action": "drop", "senders": [f"slack:{REVIEWER}"]}


def hint(*rules, standing="member", channel="C0GENERAL", user=REVIEWER, exposure=Exposure.TEAM, **settings):
    sender, place = Actor(source="slack", id=user, login=user), Place(thread=f"slack:{channel}:1.0")
    event = comment(source="slack", sender=sender, repo=None, place=place, exposure=exposure)
    usual = {"mode": "live", "rules": rules, "people": {"the maintainer": {"slack": MAINTAINER}}}
    assert could_earn_hint(event, "signalbox")
    found = hint_for(event, Policy(**usual | settings), Situation(facts={f"standing:{user}": standing}))
    return found and found.text


def test_a_hint_says_why_and_whom_to_ask():
    assert "not among the people who may ask me here. To change that, ask the maintainer." in hint(ALLOW)
    assert "in this channel. To change that, ask #platform." in hint(ALLOW, channel=RANDOM, contact="#platform")
    assert "in DMs. To change that, ask whoever runs" in hint(ALLOW, channel="D0", user=MAINTAINER, exposure="direct")


@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ([ALLOW], {"standing": "guest"}),
        ([ALLOW], {"standing": "outsider"}),
        ([ALLOW], {"mode": "observe"}),
        ([ALLOW | {"mode": "observe"}], {}),
        ([ALLOW], {"user": MAINTAINER}),
        ([DROP, ALLOW], {}),
        ([DROP | {"repos": ["acme/*"]}, ALLOW], {}),
    ],
)
def test_others_get_no_hint(rules, options):
    assert hint(*rules, **options) is None


@pytest.mark.slow
def test_a_refused_member_is_told_once_in_each_channel_and_at_no_cost(world):
    world.start(rules=[ALLOW])
    for user in (GUEST, OUTSIDER, OTHER_BOT):
        world.post(user=user)
    world.post("Lunch?", REVIEWER)
    assert not world.slack.writes
    world.post(user=REVIEWER)
    world.start().post("@signalbox hello?", REVIEWER)
    world.reply(world.post("A thread", REVIEWER, RANDOM), "@signalbox stop", REVIEWER)
    first, second = world.slack.whispers
    assert (first["user"], first["thread_ts"], bool(second["thread_ts"])) == (REVIEWER, None, True)
    assert "ask maintainer." in world.slack.whispered()[0]
    assert (world.slack.posts(), world.model.calls_made, world.tickets) == ([], 0, [])
