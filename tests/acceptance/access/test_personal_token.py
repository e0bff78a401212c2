"""The token is the maintainer's own, so every write comes back under their login."""

import pytest

from router.github.marker import key_of, unmarked
from signalbox.demo.script import calls, says
from tests.support.builders.late_states import start_at_pull_request
from tests.support.fakes.faults import DROP
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, PLAN, PROPOSE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

# Would open a ticket for any echo that passed for the maintainer's doing.
EVERYTHING = rule(name="everything", senders=["maintainer"], mention=None, scope="answer")
FIX_AGAIN = calls("edit_file", path="greet.sh", old="!", new="!!")


@pytest.fixture(params=["webhook", "polling"])
def solo(request, world):
    """Not yet started."""
    world.github.login = "maintainer"
    world.configure(rules=[rule(senders=["maintainer"]), EVERYTHING])
    return world.poll_only(0.5) if request.param == "polling" else world


def newest_of_ours(world):
    return next(each for each in reversed(world.github.comments) if key_of(each["body"]) and "###" in each["body"])


def test_the_owner_takes_a_ticket_from_request_to_merge_and_no_echo_starts_anything(solo):
    start_at_pull_request(solo, rules=[rule(senders=["maintainer"], gates=["deploy"]), EVERYTHING])
    first = solo.remote.head(solo.branches[0])
    solo.model.will(FIX_AGAIN, PROPOSE, says("Updated."))
    solo.say("@signalbox be louder")
    assert solo.remote.head(solo.branches[0]) != first
    solo.github.deliver(
        "pull_request", solo.github.payload("synchronize", "maintainer", pull_request=solo.github.pull(2))
    )
    solo.pass_checks()
    solo.model.will(DEPLOY)
    solo.say("@signalbox ship it")
    solo.approve()
    assert solo.github.pull(2)["merged"] and [ticket["state"] for ticket in solo.tickets] == ["done"]
    solo.github.deliver("pull_request", solo.github.payload("closed", "maintainer", pull_request=solo.github.pull(2)))
    solo.settle()
    assert solo.last_event("maintainer")["reason"].startswith(("the echo of", "written by"))
    assert [event["kind"] for event in solo.events if event["decision"] == "opened"] == ["issues.opened"]


def test_our_request_never_approves_itself_but_the_owners_reply_under_its_marker_does(solo):
    solo.start().model.will(PLAN)
    solo.request()
    request, line = newest_of_ours(solo), solo.approval_line()
    original = request["body"]
    solo.say(original)
    solo.model.will(says("Yes?"))
    solo.say("> " + original.replace("\n", "\n> ") + "\n\nReally?")
    assert "Really?" in solo.model.inputs[-1]
    solo.github.edit_comment("maintainer", 1, request, line)
    solo.settle()
    assert solo.gates()["plan"] == "pending"
    solo.model.will(says("Shall I start?"))
    solo.say(f"{line}\n\n{original}")
    assert solo.gates()["plan"] == "approved"


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_reply_that_lost_its_marker_is_still_ours(world, is_answered):
    world.github.login = "maintainer"
    world.start(timing={"send_seconds": 1}).model.will(PLAN)
    world.request()
    world.github.fail("POST", "/comments$", DROP, after_accepting=True, times=int(not is_answered))
    look_up = world.github.pause("GET", "/1/comments$")
    world.model.will(says(world.approval_line()))
    world.github.comment("maintainer", 1, "@signalbox repeat the line")
    reply = until(lambda: next((each for each in world.github.comments if is_bare_line(world, each)), None))
    (world.settle if is_answered else look_up.wait_until_reached)()
    deliver(world, reply | {"body": unmarked(reply["body"])})
    until(lambda: "the echo of Signalbox's own reply" in [event["reason"] for event in world.events])
    assert world.gates()["plan"] == "pending"
    look_up.release()


def test_a_look_up_does_not_take_the_owners_copy_for_our_post(world):
    world.github.login = "maintainer"
    world.start(timing={"send_seconds": 1}).model.will(says("It greets."))
    world.github.fail("POST", "/comments$", DROP, after_accepting=True)
    look_up = world.github.pause("GET", "/1/comments$")
    world.github.open_issue("maintainer", "A question", "@signalbox what does it do?")
    look_up.wait_until_reached()
    marker = world.github.comments.pop()["body"].rpartition("\n")[2]
    world.github.comment("maintainer", 1, f"@signalbox status\n\n{marker}")
    world.model.otherwise = says("Noted.")
    look_up.release()
    world.settle()
    assert world.github.posts().count("It greets.") == 1


def deliver(world, comment):
    parts = {"issue": world.github.as_issue(1), "comment": comment}
    world.github.deliver("issue_comment", world.github.payload("created", "maintainer", **parts))


def is_bare_line(world, comment):
    return unmarked(comment["body"]) == world.approval_line()


def test_our_review_and_its_inline_comments_wake_nobody_even_once_edited_but_the_owners_do(solo):
    number = solo.start().github.open_pull("visitor", "Greet better", {"greet.sh": "echo Hello\n"})
    comment = {"path": "greet.sh", "line": 1, "body": "@signalbox the name is lost"}
    solo.model.will(calls("look", what="diff"), calls("review", summary="@signalbox one fault", comments=[comment]))
    solo.say("@signalbox review this", number=number)
    assert (len(solo.github.inline_comments), len(solo.tickets), len(solo.model.requests)) == (1, 1, 2)

    solo.model.otherwise = says("Noted.")
    [ours] = solo.github.inline_comments
    changes = {"body": {"from": ours["body"]}}
    solo.github.revise("reviewer", ours, f"Not so: {ours['body']}")
    parts = {"pull_request": solo.github.pull(number), "comment": ours, "changes": changes}
    solo.github.deliver("pull_request_review_comment", solo.github.payload("edited", "reviewer", **parts))
    solo.settle()
    assert (solo.events[-1]["decision"], len(solo.model.requests)) == ("dropped", 2)

    solo.github.review("maintainer", number, inline=["And the comma?"])
    solo.settle()
    assert "And the comma?" in "".join(solo.model.inputs)


def test_our_pull_request_is_still_ours_without_its_marker_and_by_any_clock(world):
    world.github.login = "maintainer"
    start_at_pull_request(world, rules=[rule(senders=["maintainer"], gates=["deploy"]), EVERYTHING])
    world.model.otherwise = says("Pushing.")
    pull = world.github.pull(2) | {"body": "@signalbox ship it", "created_at": "2099-01-01T00:00:00Z"}
    world.github.deliver("pull_request", world.github.payload("opened", "maintainer", pull_request=pull))
    world.settle()
    assert "the echo of Signalbox's own pull request" in [event["reason"] for event in world.events]
