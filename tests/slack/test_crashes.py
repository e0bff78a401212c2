"""`kill -9` on either side of each kind of write to Slack, then a restart."""

import pytest

from signalbox.demo.script import calls, says
from tests.fakes.slack import buttons_of, footer_of
from tests.fakes.slack_workspace import MAINTAINER
from tests.rig.slack_world import slack_rule
from tests.rig.waiting import until
from tests.rig.world import PROPOSE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

KINDS = ["thread", "status", "gate_request", "gate_outcome", "reply", "reaction", "notice", "whisper"]
POINTS = [f"{kind}.{side}_send" for kind in KINDS for side in ("before", "after")]
POINTS += ["status.before_send:2", "status.after_send:2"]  # an edit
STEPS = [calls("write_file", path="notes.txt", content="a line of notes\n" * 400), PROPOSE, says("It is open.")]


def next_step(request):
    """From the transcript alone, so that a step which the kill interrupted is done again."""
    results = [each for each in request["messages"] if each["role"] == "tool"]
    return STEPS[sum(not each["content"].startswith("Error:") for each in results)]


@pytest.mark.parametrize("point", POINTS)
def test_a_kill_repeats_no_message(sandboxed, point):
    world, slack, deaths = sandboxed, sandboxed.slack, []
    world.configure(rules=[slack_rule(scope="change", gates=["change"])])
    world.configure(timing={"lease_seconds": 3, "send_seconds": 2})
    world.model.otherwise = next_step
    world.start_process({"SIGNALBOX_CRASH_AT": point})

    def is_settled():
        if not world.daemon.is_running:
            deaths.append(world.daemon.process.returncode)
            world.start_process()
        return world.is_idle()

    for act in (
        lambda: slack.command(MAINTAINER, "write the notes"),
        lambda: slack.press(MAINTAINER, slack.request()),
        lambda: slack.reply(MAINTAINER, slack.messages()[0], "@signalbox status"),
        lambda: slack.command(MAINTAINER, "status"),
        lambda: slack.reply(MAINTAINER, slack.messages()[0], "@signalbox thanks"),
    ):
        act()
        until(is_settled, "the ticket to settle", seconds=120)

    assert deaths == [-9]
    assert [post.split("\n")[0] for post in slack.posts()] == [
        "**maintainer asked:** write the notes",
        "**T-1** · waiting for review of #1",
        "### T-1: approve this change?",
        "It is open.",
        "**T-1** · waiting for review of #1",
        "It is open.",
    ]
    request = slack.messages()[2]
    assert (buttons_of(request), footer_of(request)) == ({}, f"Approved by <@{MAINTAINER}>.")
    assert (len(slack.uploads()), len(slack.reactions)) == (1, 1)
    # Slack cannot be asked about a whisper, so one that may have arrived is not sent again.
    assert len(slack.whispers) == (point != "whisper.before_send")


def test_a_kill_before_the_ack_leaves_slack_to_deliver_again(sandboxed):
    world = sandboxed.use_socket_mode()
    world.start_process({"SIGNALBOX_CRASH_AT": "store_events.before_commit"}, slack={"catch_up_seconds": 0})
    asked = world.slack.post(MAINTAINER, "@signalbox why?")
    assert (world.daemon.process.wait(30), world.slack.acks, world.events) == (-9, [], [])
    world.model.will(says("Because."))
    world.start_process().slack.announce(asked)
    world.settle()
    assert world.slack.posts() == ["Because."]
