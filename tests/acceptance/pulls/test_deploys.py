import pytest

from tests.support.builders.late_states import start_at_deploy_gate
from tests.support.builders.pulls import open_own_pull
from tests.support.fakes.faults import DROP, error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SILENCE, rule

pytestmark = pytest.mark.slow

QUICK = {"send_seconds": 1}


@pytest.fixture
def opened(world):
    open_own_pull(world.start(rules=[rule(gates=["deploy"])]))
    return world


def ask_to_ship(world):
    world.pass_checks()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    assert world.gates()["deploy"] == "pending"


def deploying(world, **action):
    return start_at_deploy_gate(world, {"deploy": action}, timing=QUICK)


def test_deploy_waits_for_the_required_checks_on_that_head(opened):
    opened.github.report_check(opened.remote.head("main"), "test", "success")
    opened.github.report_check(opened.github.pull(2)["head"]["sha"], "lint", "success")
    opened.model.will(DEPLOY)
    opened.say("@signalbox ship it")
    assert (opened.state(), opened.gates()["deploy"]) == (("waiting", "checks"), "unrequested")
    assert "waiting for checks on #2: test" in opened.github.status_messages()[0]
    opened.pass_checks()
    until(lambda: opened.gates()["deploy"] == "pending")


def test_no_checks_is_not_green_and_the_wait_is_bounded(world):
    world.start(rules=[rule(gates=["deploy"])], repos={REPO: {}}, timing={"checks_minutes": 0.01})
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    until(lambda: world.state() == ("parked", "stuck"))
    assert "waiting for a first check on #2. If the repository has no CI" in world.ticket()["detail"]
    assert world.gates()["deploy"] == "unrequested"


def test_a_draft_whose_checks_never_run_is_not_told_to_do_without_them(world):
    world.start(rules=[rule(gates=["deploy"], draft=True)], timing={"checks_minutes": 0.01})
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    until(lambda: world.state() == ("parked", "stuck"))
    assert world.ticket()["detail"].endswith("the draft #2: test. If CI skips drafts, mark it ready for review.")


def test_red_checks_go_to_the_worker_and_nobody_is_asked(opened):
    opened.github.report_check(opened.github.pull(2)["head"]["sha"], "test", "failure")
    opened.model.will(DEPLOY, SILENCE)
    opened.say("@signalbox ship it")
    assert "checks failed" in opened.model.inputs[-1]
    assert opened.gates()["deploy"] == "unrequested"


def go_red(world):
    world.github.report_check(world.github.pull(2)["head"]["sha"], "test", "failure")


def retarget(world):
    world.remote.git("branch", "release", "main")
    world.github.pulls[2]["base"]["ref"] = "release"


def push_unannounced(world):
    world.remote.commit(world.branches[0], {"late.txt": "x\n"}, "Unannounced")


def test_what_changed_since_the_request_is_not_merged(opened):
    for meddle in (push_unannounced, go_red, retarget):
        ask_to_ship(opened)
        meddle(opened)
        opened.model.will(SILENCE)
        opened.approve()
        assert (opened.github.merges, opened.gates()["deploy"]) == ([], "superseded"), meddle.__name__


def test_a_push_in_the_last_instant_is_stopped_by_the_sha_guard(world):
    start_at_deploy_gate(world)
    merging = world.github.pause("PUT", "/merge")
    world.model.will(SILENCE)
    world.github.comment("maintainer", 1, world.approval_line())
    merging.wait_until_reached()
    push_unannounced(world)
    merging.release()
    world.settle()
    assert (world.github.merges, world.gates()["deploy"]) == ([], "superseded")


def test_stop_while_an_approved_merge_waits_out_a_rate_limit_means_no_merge(world):
    start_at_deploy_gate(world)
    limit = world.github.fail("PUT", "/merge", error(403, "You have exceeded a secondary rate limit", retry_after=2))
    world.github.comment("maintainer", 1, world.approval_line())
    until(lambda: any(row["kind"] == "merge" and row["error"] for row in world.ticket()["outbox"]))
    # The reviewer's permission cannot be looked up until the limit ends, which is when the merge is due too.
    world.say("@signalbox stop", "reviewer")
    assert (limit.hits, world.github.merges, world.state()) == (1, [], ("cancelled", "stopped"))
    world.model.will(SILENCE)
    world.say("@signalbox resume")
    assert world.github.merges == []


def test_a_merge_that_github_refuses_parks_with_its_reason(world):
    start_at_deploy_gate(world)
    world.github.fail("PUT", "/merge", error(405, "At least 1 approving review is required"))
    world.approve()
    assert world.state() == ("parked", "delivery failed")
    assert "At least 1 approving review is required" in world.github.posts()[-1]
    world.say("@signalbox resume")
    assert (len(world.github.merges), world.state()) == (1, ("done", None))


def approve_as_main_moves_on(world):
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


def test_a_workflow_deploys_the_merged_commit_and_no_later_one(world):
    approve_as_main_moves_on(deploying(world, workflow="deploy.yml"))


def test_a_deployment_is_of_the_merged_commit_and_to_the_environment_that_was_approved(world):
    deploying(world, environment="staging")
    assert "`staging`" in world.github.posts()[-1]
    world.start(repos={REPO: {"required_checks": [], "deploy": {"environment": "production"}}})
    approve_as_main_moves_on(world)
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
