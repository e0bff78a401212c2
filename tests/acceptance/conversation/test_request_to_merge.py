"""From a Slack request to a merged pull request, through `signalbox serve`."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.slack import buttons_of, footer_of, markdown_of
from tests.support.fakes.slack_workspace import MAINTAINER, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def over_http(world):
    return world


def with_no_public_address(world):
    return world.use_socket_mode().poll_only()


@pytest.mark.parametrize("connect", [over_http, with_no_public_address])
@pytest.mark.main_flow
def test_a_request_in_slack_becomes_a_merge(sandboxed, connect):
    world = connect(sandboxed).start_process(rules=[slack_rule(four_eyes=True)])
    slack, github, model = world.slack, world.github, world.model

    model.will(PLAN, calls("propose_plan", plan="Fix the spelling, and run the test."))
    request = world.post()
    first_plan = slack.request(request)
    world.reply(request, "run the test too")
    world.press(user=REVIEWER, message=first_plan)
    world.press(user=MAINTAINER)
    assert (
        "is out of date" in slack.whispered(REVIEWER)[0]
        and "someone else has to approve" in slack.whispered(MAINTAINER)[0]
    )
    assert world.gates()["plan"] == "pending"

    model.will(FIX, calls("shell", command="sh test.sh"), PROPOSE)
    world.press(user=REVIEWER)
    assert model.results[-1] == "PASSED\n[exit code 0]"
    assert '+echo "Hello, $1!"' in markdown_of(slack.request(request)) and world.branches == []

    model.will(says("I opened #1."), says("The test expects it."))
    world.press(user=REVIEWER)
    github.review("reviewer", 1, inline=["Why this spelling?"])
    world.settle()
    assert github.inline_comments[-1]["body"].startswith("The test expects it.")

    model.will(DEPLOY)
    world.reply(request, "ship it")
    assert world.state() == ("waiting", "checks")
    world.pass_checks(pull=1)
    until(lambda: world.gates()["deploy"] == "pending")
    world.settle()
    world.press(user=REVIEWER)

    assert world.remote.git("show", "main:greet.sh") == 'echo "Hello, $1!"'
    assert (world.state(), len(world.tickets), len(github.merges)) == (("done", None), 1, 1)
    requests = [each for each in slack.messages(request) if "approve this" in markdown_of(each)]
    assert [(REVIEWER in footer_of(each), buttons_of(each)) for each in requests] == [(False, {}), *[(True, {})] * 3]
    assert slack.posts(request)[-1].startswith("Merged #1 into `main`")
    shown = world.cli("show", "T-1").stdout.partition("Audit trail")[0] + world.cli("tickets").stdout
    assert "approved by reviewer" in shown and MAINTAINER not in shown
    assert (model.triage_requests, world.daemon.stop()) == ([], 0)
