"""What Signalbox sends and what our fake answers, in whole tickets, against GitHub's schemas."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.faults import DROP
from tests.support.fakes.github.exchanges import check, record
from tests.support.fakes.github.keys import become_app
from tests.support.fakes.github.schemas import CALLS, UNPROMPTED_CALLS, call_of, mismatches, model
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SILENCE, rule

pytestmark = pytest.mark.slow


def run_a_ticket(world, deploy, lost):
    """It is reviewed and revised, and the answer to a write to each path in `lost` is lost, so that it is looked up."""
    github = world.github
    for path in lost:
        github.fail("POST", path, DROP, after_accepting=True)
    world.start(
        rules=[rule(gates=["deploy"])],
        repos={REPO: {"required_checks": ["test", "build"], "deploy": deploy}},
        timing={"send_seconds": 1.5},
    )
    world.model.will(FIX, PROPOSE, says("I opened #2."))
    world.request()
    world.model.will(calls("write_file", path="NEWS", content="Fixed.\n"), PROPOSE, says("Added."))
    github.review("maintainer", 2, inline=["@signalbox add a line of news"])
    world.settle()
    world.pass_checks()
    github.statuses[github.pull(2)["head"]["sha"]] = [{"context": "build", "state": "success"}]
    world.model.will(DEPLOY)
    world.model.otherwise = SILENCE
    world.say("@signalbox ship it")
    world.approve()


@pytest.mark.parametrize("as_app", [False, True], ids=["token and workflow", "app and deployment"])
def test_requests_and_replies_fit_githubs_schemas(world, monkeypatch, subtests, as_app):
    model(None)
    if as_app:
        become_app(world, monkeypatch)
    exchanges = record(world.github)
    if as_app:  # the other look-ups are the same calls as with a token
        run_a_ticket(world, {"environment": "production"}, lost=["/pulls$", "/deployments"])
    else:
        run_a_ticket(
            world, {"workflow": "deploy.yml"}, lost=["/issues/1/comments", "/pulls$", "/replies", "/dispatches"]
        )

    not_in_this_flow = (
        ("/user", "/dispatches", "/runs") if as_app else ("/app", "/installation", "_tokens", "/deployments")
    )
    expected = {call for call in CALLS if not call.endswith(not_in_this_flow)} | {"POST /graphql"}
    assert {call for call, _, _ in exchanges} == expected
    assert {call_of(request) for request in world.github.requests} == expected

    check([each for each in exchanges if each[0] != "POST /graphql"], subtests)


def test_polling_and_a_red_branch_fit_githubs_schemas(world, monkeypatch, subtests):
    model(None)
    become_app(world, monkeypatch)
    github, exchanges = world.github, record(world.github)
    world.model.otherwise = SILENCE
    github.fail("POST", "/issues$", DROP, after_accepting=True)
    world.poll_only().start(rules=[rule(events=["ci.failed"], mention=False)], timing={"send_seconds": 1.5})
    github.finish_job(world.remote.head("main"), "test", "failure", "It broke.")
    github.set_status(world.remote.head("main"), "build", "failure")
    world.settle()  # before the merge below gives the branch a newer head
    pull = github.open_pull("reviewer", "A change", {"NEWS": "x\n"})
    comment = github.comment("visitor", pull, "Hm")
    github.review("maintainer", pull, "Good.", inline=["Why?"])
    github.label("maintainer", pull, "bug")
    github.close_pull("maintainer", pull, merge=True)
    world.settle()
    github.edit_comment("visitor", pull, comment, "Well")  # this alone leaves its issue to be looked up
    world.settle()

    assert {call for call, _, _ in exchanges} >= UNPROMPTED_CALLS.keys() - {"GET /user/repos"}
    check([each for each in exchanges if each[0] != "POST /graphql"], subtests)


def test_finding_a_tokens_repositories_fits_githubs_schemas(world, subtests):
    """The rest of a poll is the same calls as an app's."""
    model(None)
    exchanges = record(world.github)
    world.poll_only().start().settle()
    assert "GET /user/repos" in {call for call, _, _ in exchanges}
    check([each for each in exchanges if each[0] != "POST /graphql"], subtests)


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ({"id": 1, "user": {"login": "someone"}, "created_at": "2026-01-01T00:00:00Z"}, []),
        ({"id": "1"}, [".id is '1'"]),
        ({"created_at": "yesterday"}, [".created_at is 'yesterday'"]),
        ({"user": {"login": 5}}, [".user.login is 5"]),
        ({"user": {"nickname": "someone"}}, [".user.nickname does not exist"]),
    ],
)
def test_the_comparison_finds_wrong_and_invented_fields(reply, found):
    assert mismatches(reply, model("IssueComment")) == found
