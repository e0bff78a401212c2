"""A ticket from Slack, its pull request, and people who have an account on each."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, SILENCE
from tickets.models.tables import PeriodicTask

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


@pytest.fixture
def live(world):
    """Only the merge has a gate."""
    return world.start(rules=[each | {"gates": ["deploy"]} for each in world.config["rules"]])


def reach_pull_request(world):
    world.model.will(FIX, PROPOSE, says("Opened."))
    return world.post()


def test_a_gate_stays_in_slack_when_the_word_came_from_github(live):
    request = reach_pull_request(live)
    live.pass_checks(pull=1)
    live.model.will(DEPLOY)
    live.say("@signalbox ship it", number=1)
    assert "approve this merge?" in live.slack.posts(request)[-1]
    assert live.github.posts() == []


def test_a_github_permission_counts_in_slack_and_is_looked_up_afresh(world):
    world.start(rules=[slack_rule(senders=["permission:write"], approvers=["permission:maintain"])])
    world.slack.add_user("U0UNLINKED")
    world.post(user="U0UNLINKED")
    world.model.will(PLAN, SILENCE)
    world.post(user=REVIEWER)
    world.press(user=REVIEWER)
    assert (len(world.tickets), world.gates()["plan"]) == (1, "pending")
    assert "is not an approver" in world.slack.whispered(REVIEWER)[0]
    world.github.permissions["reviewer"] = "maintain"
    world.press(user=REVIEWER)
    assert world.gates()["plan"] == "approved"


def test_a_login_that_copies_a_slack_id_gains_nothing(world):
    world.start(rules=[slack_rule(senders=["slack:members", "U0COPIED"], gates=["deploy"])])
    reach_pull_request(world)
    world.say("@signalbox stop", login="U0COPIED", number=1)
    assert world.state() == ("waiting", "review")


def test_four_eyes_knows_the_requester_on_the_other_service(world):
    world.start(rules=[slack_rule(four_eyes=True, senders=["slack:members", "permission:write"], gates=["deploy"])])
    reach_pull_request(world)
    world.pass_checks(pull=1)
    world.model.will(DEPLOY)
    world.say("ship it, @signalbox", "reviewer", number=1)
    line = f"@signalbox approve {world.ticket()['pending']['digest']}"
    world.say(line, "maintainer", number=1)
    assert world.github.merges == [] and "asked for T-1, so someone else" in world.github.posts(1)[-1]
    world.github.permissions["stranger"] = "write"
    world.say(line, "stranger", number=1)  # [people] shows that the requester is "maintainer", so this is not
    assert len(world.github.merges) == 1


def test_four_eyes_refuses_an_account_that_could_be_the_requesters(world):
    world.slack.add_user("U0UNLINKED")
    world.github.permissions["stranger"] = "write"
    world.start(rules=[slack_rule(four_eyes=True, senders=["slack:members", "permission:write"], gates=["deploy"])])
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.post(user="U0UNLINKED")
    world.pass_checks(pull=1)
    digest = until(lambda: world.ticket()["pending"])["digest"]
    world.say(f"@signalbox approve {digest}", "stranger", number=1)
    assert world.github.merges == [] and "needs a second person" in world.github.posts(1)[-1]


def test_both_services_reach_one_worker_and_each_is_answered_where_it_spoke_even_within_one_turn(live):
    request = reach_pull_request(live)
    live.model.will(says("The test asks for it."), says("Yes, it passes."))
    (inline,) = live.github.review("reviewer", 1, inline=["Why this spelling?"])
    live.settle()
    live.reply(request, "Does the test pass?")
    assert "please fix the greeting" in live.model.inputs[0] and "Why this spelling?" in live.model.inputs[-2]
    answer = live.github.inline_comments[-1]
    assert answer["in_reply_to_id"] == inline["id"] and answer["body"].startswith("The test asks for it.")
    assert live.slack.posts(request)[-2:] == ["Opened.", "Yes, it passes."]
    assert len(live.tickets) == 1

    working = live.model.pause()
    live.model.will(working, calls("read_file", path="greet.sh"), says("For Slack."), says("For GitHub."))
    live.github.comment("reviewer", 1, "@signalbox why?")
    working.wait_until_reached()
    earlier = live.last_event(MAINTAINER)["id"]
    live.slack.reply(MAINTAINER, request, "any news?")
    until(lambda: (event := live.last_event(MAINTAINER))["id"] != earlier and event["decision"] == "forwarded")
    working.release()
    live.settle()
    assert (live.slack.posts(request)[-1], live.github.posts(1)) == ("For Slack.", ["For GitHub."])


@pytest.mark.one_process
def test_a_schedule_reports_in_a_thread_of_its_own_in_the_channel(world, monkeypatch):
    hourly = {"name": "hourly", "cron": "0 * * * *", "prompt": "Report.", "report_to": GENERAL}
    world.model.will(says("All quiet."))
    world.start(schedules=[hourly])
    until(
        lambda: world.ledger.query(
            lambda db: db.scalar(select(PeriodicTask.cursor).where(PeriodicTask.name == "schedule:hourly"))
        )
    )
    world.settle()
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + timedelta(hours=1))
    until(lambda: "All quiet." in world.slack.posts(GENERAL))
    heading, report = world.slack.messages(GENERAL)
    assert report["thread_ts"] == heading["ts"] and world.slack.posts(GENERAL)[0].startswith("Scheduled: hourly")
