"""Nothing from a DM or a private channel reaches a public repository without a gate that shows the text."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses
from tests.support.fakes.slack import markdown_of
from tests.support.fakes.slack_workspace import PRIVATE
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

SECRET = "Project Nightjar"
NOTE = calls("write_file", path="NOTES", content=f"{SECRET} in a file\n")
TELLING = calls("propose_change", title=f"{SECRET} in a title", body=f"[Why](https://example.com/{SECRET[8:]})")


def in_a_dm(world, text):
    return world.dm(text)


def in_a_private_channel(world, text):
    return world.post(f"@signalbox {text}", channel=PRIVATE)


def published(world):
    return f"{[each.body for each in world.github.writes]}{world.remote.git('log', '--all', '--patch')}"


@pytest.fixture
def ungated(world):
    return world.start(rules=[slack_rule(gates=[]), rule(gates=[])])


@pytest.mark.parametrize("confide", [in_a_dm, in_a_private_channel])
def test_a_waived_change_gate_applies_and_shows_every_word(ungated, confide):
    ungated.model.will(NOTE, TELLING, SILENCE)
    confide(ungated, f"note down {SECRET}")
    shown = markdown_of(ungated.slack.request())
    assert "has read a private conversation" in shown and "`acme/api` (public)" in shown
    assert (
        f"```\n{SECRET} in a title\n\n[Why](https://example.com/Nightjar)" in shown and f"+{SECRET} in a file" in shown
    )
    assert (ungated.github.writes, ungated.branches) == ([], [])
    ungated.press()
    assert f"{SECRET} in a title" in published(ungated) and "note down" not in published(ungated)


@pytest.mark.parametrize("reply", [says(f"It is for {SECRET}."), calls("ask", question=f"It is for {SECRET}.")])
def test_a_reply_on_the_pull_request_waits_until_it_has_been_read(ungated, reply):
    ungated.model.will(FIX, PROPOSE, SILENCE, reply, says("It mends a typo."))
    request = ungated.dm(f"fix the greeting for {SECRET}")
    ungated.press()
    ungated.say("@signalbox why?", "reviewer", number=1)
    assert f"```\nIt is for {SECRET}.\n```" in markdown_of(ungated.slack.request(request))
    ungated.press("Reject")
    assert ungated.github.posts() == []
    ungated.press()
    assert ungated.github.posts() == ["It mends a typo."]
    assert SECRET not in published(ungated)


def test_a_ticket_from_github_takes_its_gates_and_notices_private_once_it_is_confided_in(world):
    world.start(rules=[slack_rule(action="triage"), rule()], budgets={"ticket": {"steps": 5}})
    world.model.will(PLAN)
    world.request()
    world.model.will_triage(chooses("attach", ticket="T-1"))
    world.model.will(says("Noted."), calls("propose_plan", plan=f"Prepare {SECRET}."))
    aside = world.dm(f"the greeting is for {SECRET}")
    world.say("@signalbox what is the plan now?")
    assert f"Prepare {SECRET}." in markdown_of(world.slack.request(aside))
    world.model.otherwise = calls("write_file", path=SECRET, content="")
    world.press()
    world.say("@signalbox status")
    assert world.state() == ("parked", "budget") and SECRET in world.slack.posts(aside)[-1]
    assert "parked: budget" in world.github.status_messages()[-1]
    assert SECRET not in published(world)


def test_a_private_repository_needs_no_extra_gate_until_it_is_made_public(ungated):
    ungated.github.repository["private"] = True
    ungated.model.will(FIX, PROPOSE, SILENCE, NOTE, TELLING)
    request = ungated.dm("fix the greeting")
    assert len(ungated.branches) == 1
    ungated.github.repository["private"] = False
    ungated.reply(request, f"and note down {SECRET}")
    assert ungated.gates()["change"] == "pending" and SECRET not in published(ungated)


def test_a_public_channel_needs_no_extra_gate(ungated):
    ungated.model.will(FIX, PROPOSE, SILENCE)
    ungated.post()
    assert (ungated.gates()["change"], len(ungated.github.pulls)) == ("waived", 1)
