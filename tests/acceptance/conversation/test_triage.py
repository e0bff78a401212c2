"""Asking about tickets, and reaching one, from outside its thread."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses
from tests.support.fakes.slack_workspace import GENERAL, GUEST, MAINTAINER, PRIVATE, RANDOM, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, REPO, SILENCE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


@pytest.fixture
def team(world):
    return world.start(rules=[slack_rule(action="triage"), rule()])


def asked(world):
    return world.model.triage_requests[-1]["messages"][-1]["content"]


def open_ticket(world, write, text, **fields):
    world.model.will_triage(chooses("open"))
    world.model.will(PLAN)
    return write(text, **fields)


def test_what_are_you_working_on_needs_no_worker_and_status_and_stop_from_anywhere_need_no_model(team):
    open_ticket(team, team.post, "@signalbox fix the billing")
    team.model.will_triage(chooses("answer", reply="T-1, the billing fix."))
    question = team.dm("what are you working on?")
    assert f"T-1 (waiting for approval of the plan) in {REPO}: fix the billing" in asked(team)
    assert team.slack.posts(question) == ["T-1, the billing fix."]
    assert (len(team.tickets), len(team.model.requests)) == (1, 1)

    team.command("status", channel=RANDOM)
    (listed,) = team.slack.whispered()
    assert listed.startswith("- [T-1](https://slack.com/archives/")
    assert listed.endswith(") fix the billing · waiting for approval of the plan")
    assert team.slack.posts(team.dm("stop T-1")) == ["Stopped T-1."]
    assert (team.state(), team.model.calls_made) == (("cancelled", "stopped"), 3)


def test_an_amendment_from_a_new_thread_reaches_the_ticket_which_then_follows_that_thread(team):
    open_ticket(team, team.post, "@signalbox fix the billing")
    team.model.will_triage(chooses("attach", ticket="T-1"))
    team.model.will(says("Refunds too, then."), says("Those as well."))
    amendment = team.dm("also cover refunds in the billing fix")
    team.reply(amendment, "and partial ones")
    assert "also cover refunds" in team.model.inputs[1] and "and partial ones" in team.model.inputs[2]
    told, *replies = team.slack.posts(amendment)
    assert told.startswith("Passed to T-1.") and replies == ["Refunds too, then.", "Those as well."]
    assert (len(team.tickets), len(team.model.triage_requests)) == (1, 2)


def test_an_unclear_ticket_costs_one_question_and_no_second(team):
    open_ticket(team, team.post, "@signalbox fix the billing page")
    open_ticket(team, team.post, "@signalbox fix the billing job")
    team.model.will_triage(chooses("ask", reply="T-1 or T-2?"))
    amendment = team.post("@signalbox also cover refunds in the billing fix")
    assert team.slack.posts(amendment) == ["T-1 or T-2?"]
    team.model.will_triage(chooses("ask", reply="Sure?"), chooses("attach", ticket="T-2"))
    team.model.will(SILENCE)
    team.reply(amendment, "the job")
    assert team.slack.posts(amendment) == ["T-1 or T-2?"]
    assert "ticket T-2" in team.model.said_to("system")[0]
    assert "also cover refunds in the billing fix\n\nthe job" in team.model.inputs[-1]


@pytest.mark.parametrize("action", ["open", "triage"])
def test_an_unclear_repository_costs_one_question(world, action):
    world.start(rules=[slack_rule(action=action, repos=[REPO, "acme/web"])])
    world.model.will_triage(chooses("open"), chooses("open"))
    world.model.will(says("It greets."))
    request = world.post("@signalbox what does greet.sh do?")
    assert world.slack.posts(request) == ["Which repository is this for? `acme/api` or `acme/web`"]
    world.reply(request, "web, I guess", user=REVIEWER)
    assert world.tickets == []
    world.reply(request, "api")
    assert [(each["repo"], each["title"]) for each in world.tickets] == [(REPO, "what does greet.sh do? api")]
    assert world.slack.posts(request)[-1] == "It greets."


def test_an_answer_that_settles_nothing_starts_nothing(world):
    world.start(rules=[slack_rule(repos=[REPO, "acme/web"])])
    world.dm("what does greet.sh do?")
    answer = world.dm("the usual one")
    assert "nothing is started" in world.slack.posts(answer)[0]
    assert (world.tickets, world.model.calls_made) == ([], 0)


def test_a_named_repository_needs_no_question_and_must_be_the_rules(world):
    world.start(rules=[slack_rule(repos=["acme/*"])], repos={"acme/web": {}})
    world.model.will(SILENCE)
    world.post("@signalbox look at https://github.com/acme/api/blob/main/greet.sh")
    elsewhere = world.post("@signalbox look at rival/secrets")
    assert [each["repo"] for each in world.tickets] == [REPO]
    assert world.slack.posts(elsewhere)[0].startswith("Which repository")


def test_a_ticket_is_shown_only_to_its_audience(world):
    world.github.repository["private"] = True
    world.start(rules=[slack_rule(action="triage", senders=["slack:members", GUEST]), rule()])
    open_ticket(world, world.dm, "in-a-dm")
    open_ticket(world, world.post, "@signalbox in-private", channel=PRIVATE, user=REVIEWER)
    open_ticket(world, world.post, "@signalbox in-general", channel=GENERAL, user=REVIEWER)
    world.model.will(PLAN)
    world.github.open_issue("reviewer", "on-github", "@signalbox fix it")
    world.settle()

    def shown(write, **fields):
        world.model.will_triage(chooses("ignore"))
        write("@signalbox what are you working on?", **fields)
        return [title for title in ("in-a-dm", "in-private", "in-general", "on-github") if title in asked(world)]

    assert shown(world.post, channel=RANDOM) == []
    assert shown(world.post, channel=GENERAL) == ["in-general"]
    assert shown(world.post, channel=PRIVATE) == ["in-private"]
    assert shown(world.dm) == ["in-a-dm", "in-general", "on-github"]
    assert shown(world.dm, user=REVIEWER) == ["in-private", "in-general", "on-github"]
    assert shown(world.dm, user=GUEST) == []


def test_a_hidden_ticket_can_be_neither_attached_to_nor_named(team):
    open_ticket(team, team.dm, "a private matter")
    team.model.will_triage(chooses("attach", ticket="T-1"), chooses("ignore"))
    team.dm("add this to T-1", user=REVIEWER)
    answers = [team.slack.posts(team.dm(line, user=REVIEWER)) for line in ("status T-1", "stop T-1", "status T-9")]
    assert answers == [[f"There is no ticket T-{number} that can be shown here."] for number in (1, 1, 9)]
    assert (team.state(), len(team.model.requests)) == (("waiting", "gate"), 1)


def test_an_amendment_by_dm_leaves_the_gate_with_its_approvers(world):
    world.start(rules=[slack_rule(action="triage", approvers=[REVIEWER])])
    request = open_ticket(world, world.post, "@signalbox fix the billing")
    world.model.will_triage(chooses("attach", ticket="T-1"))
    world.model.will(PLAN, SILENCE)
    world.dm("also cover refunds")
    world.press(user=REVIEWER, message=world.slack.request(request))
    assert world.gates()["plan"] == "approved"


def test_second_thoughts_in_a_dm_reach_the_request_that_awaits_triage(team):
    deciding = team.model.pause()
    team.model.will_triage(deciding, chooses("open"))
    team.model.otherwise = SILENCE
    team.slack.dm(MAINTAINER, "delete the old tables")
    deciding.wait_until_reached()
    team.slack.dm(MAINTAINER, "actually, don't")
    until(lambda: [event["decision"] for event in team.events] == ["triage"] * 2)
    deciding.release()
    team.settle()
    assert len(team.tickets) == 1 and "actually, don't" in team.model.inputs[-1]


def test_an_answer_below_a_workers_question_in_a_dm_goes_to_that_worker(live):
    live.model.will(calls("ask", question="Which spelling?"), says("Noted."), SILENCE)
    request = live.dm("fix the greeting")
    live.dm("the usual one")
    assert (live.slack.posts(request), len(live.tickets)) == (["Which spelling?", "Noted."], 1)
    live.dm("something else")
    assert len(live.tickets) == 2


def test_the_sender_is_told_when_triage_gives_up(team):
    team.model.will_triage(*[says("No idea")] * 3)
    assert team.slack.posts(team.post()) == [
        "Nothing is started, because triage failed. Ask again, or have the operator retry E-1."
    ]
