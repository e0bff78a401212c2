import pytest

from tests.support.fakes.faults import DROP, error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SILENCE, rule

pytestmark = pytest.mark.slow

QUICK = {"send_seconds": 1}


def deploying(world, **action):
    world.start(repos={REPO: {"required_checks": ["test"], "deploy": action}}, timing=QUICK)
    world.reach_deploy_gate()
    return world


def test_deploy_waits_for_the_required_checks_on_that_head(live):
    live.reach_pull_request()
    live.github.report_check(live.remote.head("main"), "test", "success")
    live.github.report_check(live.github.pull(2)["head"]["sha"], "lint", "success")
    live.model.will(DEPLOY)
    live.say("@signalbox ship it")
    assert (live.state(), live.gates()["deploy"]) == (("waiting", "checks"), "unrequested")
    assert "waiting for checks on #2: test" in live.github.status_messages()[0]
    live.pass_checks()
    until(lambda: live.gates()["deploy"] == "pending")


def test_no_checks_is_not_green_and_the_wait_is_bounded(world):
    world.start(repos={REPO: {}}, timing={"checks_minutes": 0.01})
    world.reach_pull_request()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    until(lambda: world.state() == ("parked", "stuck"))
    assert "waiting for a first check on #2. If the repository has no CI" in world.ticket()["detail"]
    assert world.gates()["deploy"] == "unrequested"


def test_a_draft_whose_checks_never_run_is_not_told_to_do_without_them(world):
    world.start(rules=[rule(gates=["deploy"], draft=True)], timing={"checks_minutes": 0.01})
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    until(lambda: world.state() == ("parked", "stuck"))
    assert world.ticket()["detail"].endswith("the draft #2: test. If CI skips drafts, mark it ready for review.")


def test_red_checks_go_to_the_worker_and_nobody_is_asked(live):
    live.reach_pull_request()
    live.github.report_check(live.github.pull(2)["head"]["sha"], "test", "failure")
    live.model.will(DEPLOY, SILENCE)
    live.say("@signalbox ship it")
    assert "checks failed" in live.model.inputs[-1]
    assert live.gates()["deploy"] == "unrequested"


def go_red(world):
    world.github.report_check(world.github.pull(2)["head"]["sha"], "test", "failure")


def retarget(world):
    world.remote.git("branch", "release", "main")
    world.github.pulls[2]["base"]["ref"] = "release"


def push_unannounced(world):
    world.remote.commit(world.branches[0], {"late.txt": "x\n"}, "Unannounced")


@pytest.mark.parametrize("meddle", [go_red, retarget, push_unannounced])
def test_what_changed_since_the_request_is_not_merged(live, meddle):
    live.reach_deploy_gate()
    meddle(live)
    live.model.will(SILENCE)
    live.approve()
    assert (live.github.merges, live.gates()["deploy"]) == ([], "superseded")


def test_a_push_in_the_last_instant_is_stopped_by_the_sha_guard(live):
    live.reach_deploy_gate()
    merging = live.github.pause("PUT", "/merge")
    live.model.will(SILENCE)
    live.github.comment("maintainer", 1, live.approval_line())
    merging.wait_until_reached()
    push_unannounced(live)
    merging.release()
    live.settle()
    assert (live.github.merges, live.gates()["deploy"]) == ([], "superseded")


def test_stop_while_an_approved_merge_waits_out_a_rate_limit_means_no_merge(live):
    live.reach_deploy_gate()
    limit = live.github.fail("PUT", "/merge", error(403, "You have exceeded a secondary rate limit", retry_after=2))
    live.github.comment("maintainer", 1, live.approval_line())
    until(lambda: any(row["kind"] == "merge" and row["error"] for row in live.ticket()["outbox"]))
    # The reviewer's permission cannot be looked up until the limit ends, which is when the merge is due too.
    live.say("@signalbox stop", "reviewer")
    assert (limit.hits, live.github.merges, live.state()) == (1, [], ("cancelled", "stopped"))
    live.model.will(SILENCE)
    live.say("@signalbox resume")
    assert live.github.merges == []


def test_a_merge_that_github_refuses_parks_with_its_reason(live):
    live.reach_deploy_gate()
    live.github.fail("PUT", "/merge", error(405, "At least 1 approving review is required"))
    live.approve()
    assert live.state() == ("parked", "delivery failed")
    assert "At least 1 approving review is required" in live.github.posts()[-1]
    live.say("@signalbox resume")
    assert (len(live.github.merges), live.state()) == (1, ("done", None))


@pytest.mark.parametrize("action", [{"workflow": "deploy.yml"}, {"environment": "production"}])
def test_the_merged_commit_is_deployed_and_no_later_one(world, action):
    deploying(world, **action)
    starting = world.github.pause("POST", "/dispatches|/deployments")
    world.github.comment("maintainer", 1, world.approval_line())
    starting.wait_until_reached()
    merged = world.remote.head("main")
    world.remote.commit("main", {"later.txt": "x\n"}, "Not approved for deploy")
    starting.release()
    world.settle()
    deployed = [run["head_sha"] for run in world.github.workflow_runs] + [
        each["sha"] for each in world.github.deployments
    ]
    assert (deployed, world.state()) == ([merged], ("done", None))


def test_the_deploy_action_is_the_one_that_was_approved(world):
    deploying(world, environment="staging")
    assert "`staging`" in world.github.posts()[-1]
    world.start(repos={REPO: {"required_checks": ["test"], "deploy": {"environment": "production"}}})
    world.approve()
    assert [each["environment"] for each in world.github.deployments] == ["staging"]


@pytest.mark.parametrize(("flag", "runs"), [("--resend", 1), ("--assume-sent", 0)])
def test_a_dispatch_that_cannot_be_looked_up_waits_for_the_operator(world, flag, runs):
    deploying(world, workflow="deploy.yml")
    world.github.fail("POST", "/dispatches", DROP)
    world.approve()
    assert world.state() == ("parked", "outcome unknown")
    world.say("@signalbox resume")
    assert "Nobody knows whether" in world.github.posts()[-1]
    assert world.cli("resume", "T-1", flag).returncode == 0
    world.settle()
    assert (len(world.github.workflow_runs), world.state()) == (runs, ("done", None))
