"""Approval requests, and their buttons."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.slack import buttons_of, footer_of
from tests.support.fakes.slack_workspace import GENERAL, GUEST, MAINTAINER, OUTSIDER, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


@pytest.mark.parametrize("has_socket", [False, True], ids=["http", "socket"])
def test_buttons_take_a_request_to_a_pull_request(world, has_socket):
    (world.use_socket_mode() if has_socket else world).start()
    world.model.will(PLAN, FIX, PROPOSE, says("I opened #1."))
    asked = world.post()
    world.press()
    world.press()
    status, plan, change, reply = world.slack.messages(asked)
    assert [(buttons_of(each), footer_of(each)) for each in (plan, change)] == [
        ({}, f"Approved by <@{MAINTAINER}>.")
    ] * 2
    assert "No checks ran." in str(change["blocks"][1])  # the evidence outlasts the buttons
    assert "Change: approved by maintainer" in status["text"]
    assert reply["text"] == "I opened #1."
    assert world.slack.reactions == [(GENERAL, asked["ts"], "eyes")]
    assert len(world.branches) == 1


@pytest.fixture
def waiting(live):
    """With a plan that awaits approval."""
    live.model.will(PLAN)
    live.asked = live.post()
    return live


def test_a_button_works_after_a_restart_and_counts_once(waiting):
    request = waiting.slack.request()
    waiting.start().model.will(SILENCE)
    waiting.slack.deliver(waiting.press(message=request))
    waiting.settle()
    assert (waiting.gates()["plan"], waiting.slack.whispers) == ("approved", [])
    waiting.press("Reject", REVIEWER, request)
    assert (waiting.gates()["plan"], len(waiting.model.requests)) == ("approved", 2)
    assert "approved" in waiting.slack.whispered(REVIEWER)[0]


def test_the_button_of_a_replaced_request_is_refused(waiting):
    stale = waiting.slack.request()
    waiting.model.will(calls("propose_plan", plan="Another plan."))
    waiting.reply(waiting.asked, "try another way")
    waiting.press(message=stale)
    assert waiting.gates()["plan"] == "pending" and len(waiting.slack.whispered(MAINTAINER)) == 1
    [lapsed] = [each for each in waiting.slack.messages() if each["ts"] == stale["ts"]]
    assert not buttons_of(lapsed) and "lapsed" in footer_of(lapsed)


def test_only_an_approver_of_today_decides(waiting):
    waiting.start(rules=[slack_rule(approvers=[f"slack:{REVIEWER}"])])
    for user in (GUEST, OUTSIDER, MAINTAINER):
        waiting.press(user=user)
        assert (waiting.gates()["plan"], len(waiting.slack.whispered(user))) == ("pending", 1)
    waiting.model.will(SILENCE)
    waiting.press("Reject", REVIEWER)
    assert footer_of(waiting.slack.messages()[1]) == f"Rejected by <@{REVIEWER}>."


def test_the_typed_line_works_but_not_in_a_quote_or_an_edit(waiting):
    line = footer_of(waiting.slack.request()).split("\n")[1]
    waiting.slack.edit(waiting.reply(waiting.asked, f"> {line}", REVIEWER), line)
    waiting.catch_up()
    assert waiting.gates()["plan"] == "pending"
    waiting.model.will(SILENCE)
    waiting.reply(waiting.asked, line, REVIEWER)
    assert waiting.gates()["plan"] == "approved"


def test_a_long_diff_is_a_file_above_its_request(waiting):
    waiting.model.will(calls("write_file", path="notes.txt", content="a line of notes\n" * 400), PROPOSE)
    waiting.press()
    [(name, diff)] = waiting.slack.uploads(waiting.asked)
    assert name.endswith(".diff") and diff.count("+a line of notes") == 400
    assert next(each for each in waiting.slack.history if "files" in each)["ts"] < waiting.slack.request()["ts"]
