"""A change on its way to production."""

import pytest

from router.delivery import receipts
from signalbox.demo.script import calls, says
from tests.faults.crashes.points import visiting
from tests.support.builders.pulls import PROPOSE_MERGE, RESOLVE, RIVAL, head_of, parents_of
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO, SILENCE, rule
from tickets.admin import operator


@visiting(
    commits="""store_events route_event claim finish_job snooze_job open_run journal.lead.begin_step save_recall
        save_reply save_result end_with_result end_with_reply begin_send record_sent note_names""",
    sends="reaction status gate_request push pull_request reply merge tag dispatch notice",
    tools="shell propose_plan write_file propose_change request_deploy",
)
def test_from_request_to_deploy(crashing):
    world, github = crashing.shorten_waits(), crashing.github
    world.start(rules=[rule()], repos={REPO: {"required_checks": ["test"], "deploy": {"workflow": "deploy.yml"}}})
    world.will(calls("shell", command='echo kept > "$SCRATCH/mark"'), PLAN)
    world.will(calls("write_file", path="greet.sh", content='echo "Hello, $1!"\n'), PROPOSE)
    world.will(says("I opened the pull request."), calls("shell", command='cat "$SCRATCH/mark"'), DEPLOY)

    world.request()
    github.rename("acme/service")
    world.arm(commits="route_event claim finish_job end_with_result", sends="status")  # an edit, this time
    world.approve()
    world.arm(commits="route_event begin_send record_sent")
    world.approve()
    world.arm(commits="store_events route_event journal.lead.begin_step")
    world.say("@signalbox ship it")
    world.until_struck("snooze_job")
    world.arm(commits="finish_job")
    world.pass_checks()
    world.until(lambda: world.gates()["deploy"] == "pending" and world.is_idle())
    world.arm(commits="route_event record_sent")
    world.approve()
    if world.is_killing:  # GitHub cannot say that a dispatch did not arrive
        assert (world.state(), github.workflow_runs) == (("parked", "outcome unknown"), [])
        world.ledger.commit(receipts.settle_unknown, 1, resend=True)
        world.ledger.commit(operator.resume_ticket, 1)
        world.settle()

    assert [(ticket["id"], ticket["state"]) for ticket in world.tickets] == [("T-1", "done")]
    assert [post.split("\n")[0][:24] for post in github.posts() if "is parked" not in post] == [
        "### T-1: approve this pl",
        "### T-1: approve this ch",
        "I opened the pull reques",
        "### T-1: approve this de",
        "Merged #2 into `main` as",
    ]
    assert [text.split("\n")[0] for text in github.status_messages()] == [
        "**T-1** · done: merged #2 and started its deploy"
    ]
    assert (len(world.branches), len(github.pulls), len(github.merges), len(github.reactions)) == (1, 1, 1, 5)
    assert world.remote.git("rev-list", "--count", world.branches[0]) == "2"
    assert [run["head_sha"] for run in github.workflow_runs] == [world.remote.head("main")]
    assert sum("ship it" in each for each in world.model.inputs) == 1
    assert "kept\n[exit code 0]" in world.model.results  # so it is the same workspace, not a restored one


@pytest.fixture
def in_queue(crashing):
    """A draft that has met a conflict, and then entered the merge queue."""
    world, github = crashing, crashing.github
    github.protect(queue=True)
    repos = {REPO: {"required_checks": [], "deploy": {"environment": "production"}}}
    world.start(rules=[rule(gates=[], draft=True)], repos=repos)
    world.will(FIX, PROPOSE, SILENCE, RESOLVE, PROPOSE_MERGE, DEPLOY)
    world.request("@signalbox fix it and ship it")
    first = head_of(world)
    world.arm()  # for the trial merge, and the merge commit
    github.push_branch("maintainer", "main", RIVAL)
    world.settle()
    assert (github.queue, parents_of(world, head_of(world))) == ([2], [first, world.remote.head("main")])
    return world


def mutations(github):
    assert sum("mutation" in str(each.body) for each in github.requests) == len(github.mutations)
    return github.mutations


@visiting(commits="finish_job", sends="push ready_mark queue_entry deployment")
def test_through_a_conflict_and_the_merge_queue(in_queue):
    world, github = in_queue, in_queue.github
    world.arm(commits="finish_job")
    github.run_queue()
    world.until(lambda: world.state() == ("done", None) and world.is_idle())
    assert mutations(github) == ["markPullRequestReadyForReview", "enqueuePullRequest"]
    assert [each["sha"] for each in github.deployments] == [world.remote.head("main")]


@visiting(commits="wait_for_news")
def test_a_stop_that_only_the_last_check_finds(crashing):
    world, github = crashing.shorten_waits(), crashing.github
    world.start(rules=[rule(gates=["change"])])
    world.will(calls("write_file", path="greet.sh", content='echo "Hello, $1!"\n'), PROPOSE)
    world.request()
    github.is_delivering = False
    github.comment("reviewer", 1, "@signalbox stop")
    github.is_delivering = True
    world.approve()
    assert (world.branches, world.state()) == ([], ("cancelled", "stopped"))


@visiting(sends="queue_exit")
def test_out_of_the_merge_queue(in_queue):
    world, github = in_queue, in_queue.github
    world.say("@signalbox stop")
    assert mutations(github) == ["markPullRequestReadyForReview", "enqueuePullRequest", "dequeuePullRequest"]
    assert (github.queue, github.deployments) == ([], [])
