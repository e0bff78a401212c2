"""Deploys into a branch that GitHub guards, and drafts."""

import pytest

from adapters import clock
from tests.support.builders.pulls import NOTES, head_of, open_own_pull, status_of
from tests.support.fakes.faults import DROP, error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SILENCE, rule
from tickets.models.states import JobKind
from tickets.queue import jobs, pause

pytestmark = pytest.mark.slow


def ask_to_ship(world, *, gates=("deploy",), draft=False, timing=None, repo=None, **protection):
    repos = {REPO: {"required_checks": [], "deploy": {"environment": "live"}} | (repo or {})}
    world.start(rules=[rule(gates=list(gates), draft=draft)], repos=repos, timing=timing or {})
    world.github.protect(**protection)
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    return world.github


def wait_for_status(world, words):
    until(lambda: words in status_of(world), lambda: f"{words!r} in {status_of(world)!r}")


def approve_when_asked(world):
    until(lambda: world.gates()["deploy"] == "pending")
    world.settle()
    world.approve()


def readings(github):
    return sum(request.path.endswith("/pulls/2") for request in github.requests)


def test_a_merge_blocked_by_a_required_review(world):
    github = ask_to_ship(world, reviews=1, resolved_threads=True, timing={"checks_minutes": 0.03})
    assert status_of(world) == "**T-1** · #2 cannot merge yet: it needs an approving review"
    checks_are_overdue = clock.after(2)
    until(lambda: clock.now() > checks_are_overdue)
    since = readings(github)
    until(lambda: readings(github) > since + 2)
    assert (world.state(), world.gates()["deploy"]) == (("waiting", "review"), "unrequested")

    world.model.otherwise = SILENCE
    [comment] = github.review("reviewer", 2, state="changes_requested", inline=["Why?"])
    wait_for_status(world, "a reviewer has requested changes")
    github.review("reviewer", 2, state="approved")
    wait_for_status(world, "it has 1 unresolved conversation")
    assert github.posts() == []
    github.resolved.add(comment["id"])
    approve_when_asked(world)
    assert ([each["sha"] for each in github.deployments], world.state()) == (
        [world.remote.head("main")],
        ("done", None),
    )


def test_a_persons_own_merge_completes_a_blocked_ticket_and_deploys_nothing(world):
    github = ask_to_ship(world, reviews=1)
    github.close_pull("maintainer", 2, merge=True)
    world.settle()
    assert (world.state(), github.deployments) == (("done", None), [])


@pytest.mark.parametrize(("objection", "gate"), [(None, "waived"), ("@signalbox do not ship it after all", "pending")])
def test_a_waived_deploy_asks_after_all_if_someone_wrote_while_it_waited(world, objection, gate):
    github = ask_to_ship(world, gates=[], reviews=1)
    world.model.otherwise = SILENCE
    if objection:
        world.say(objection)
    github.review("reviewer", 2, "Looks good.", state="approved")
    until(lambda: world.ticket()["gates"]["deploy"]["digest"])
    world.settle()
    assert (world.gates()["deploy"], bool(github.merges)) == (gate, objection is None)


def test_the_wait_for_people_has_an_end_too(world):
    ask_to_ship(world, reviews=1, timing={"approval_days": 1 / 86_400})
    until(lambda: world.state() == ("parked", "expired"))
    assert "it needs an approving review" in world.ticket()["detail"]


def test_nobody_is_asked_while_github_computes_or_its_own_required_check_is_missing(world):
    world.github.is_computing = True
    github = ask_to_ship(world, checks=("build",))
    assert "to work out whether #2 can merge" in status_of(world)
    github.is_computing = False
    wait_for_status(world, "a rule of its base branch blocks it")
    head = github.pull(2)["head"]["sha"]
    github.report_check(head, "build", None)
    wait_for_status(world, "waiting for checks on #2: build")
    assert world.gates()["deploy"] == "unrequested"
    github.report_check(head, "build", "skipped")
    until(lambda: world.gates()["deploy"] == "pending")


def test_a_blocker_or_a_queue_that_comes_after_the_request_stops_the_merge_before_it_is_tried(world):
    def approve_under(**protection):
        assert world.gates()["deploy"] == "pending"
        github.protect(**protection)
        world.model.will(SILENCE)
        world.approve()
        assert world.gates()["deploy"] == "superseded" and "PUT" not in [each.method for each in github.writes]
        return world.model.inputs[-1]

    github = ask_to_ship(world)
    assert "it needs an approving review" in approve_under(reviews=1)
    github.protect()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    assert "now has a merge queue" in approve_under(queue=True)


def test_a_queue_does_not_hide_a_check_that_only_github_requires(world):
    world.start(rules=[rule(gates=["deploy"])], repos={REPO: {"required_checks": []}})
    world.github.protect(queue=True, checks=("build",))
    open_own_pull(world)
    world.github.report_check(head_of(world), "build", None)
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    assert status_of(world) == "**T-1** · waiting for checks on #2: build"
    world.github.report_check(head_of(world), "build", "success")
    until(lambda: world.gates()["deploy"] == "pending")


def test_a_merge_uses_a_permitted_method_and_if_already_in_progress_is_looked_up_and_deployed(world):
    world.github.repository["allow_squash_merge"] = False
    github = ask_to_ship(world, linear=True, methods=("squash", "merge", "rebase"), timing={"send_seconds": 2})
    assert "Rebase-merge #2" in github.posts()[-1]  # all that both the repository and its rulesets permit
    github.fail("PUT", "/merge", error(405, "Merge already in progress"), after_accepting=True)
    world.approve()
    until(lambda: world.state() == ("done", None))
    assert [each["merge_method"] for each in github.merges] == ["rebase"]
    assert [each["sha"] for each in github.deployments] == [world.remote.head("main")]


def test_a_configured_method_that_github_bars_is_named(world):
    github = ask_to_ship(world, methods=("merge",), repo={"merge_method": "squash"})
    assert 'does not permit `merge_method = "squash"` for this pull request; it permits merge.' in github.posts()[-1]


def test_a_draft_is_marked_ready_only_under_the_deploy_gate(world):
    github = ask_to_ship(world, draft=True)
    assert "Mark the draft as ready, and squash-merge #2" in github.posts()[-1] and github.pull(2)["draft"]
    world.approve()
    assert (github.mutations, len(github.deployments)) == (["markPullRequestReadyForReview"], 1)


def test_a_draft_whose_required_check_was_skipped_is_not_merged_untested(world):
    github = ask_to_ship(world, draft=True, gates=[], repo={"required_checks": ["test", "lint"]})
    github.run_workflow(head_of(world), {"test": "skipped", "lint": "success"})
    until(lambda: status_of(world).endswith("waiting for checks on the draft #2: test"))
    assert (github.mutations, github.merges) == ([], [])
    github.run_workflow(head_of(world), {"test": "success", "lint": "success"})
    until(lambda: github.deployments)


def test_what_a_draft_skipped_does_not_pass_while_the_run_that_readiness_started_is_queued(world):
    github = ask_to_ship(world, draft=True, gates=[], repo={"required_checks": ["test", "lint"]})
    github.run_workflow(head_of(world), {"test": "skipped", "lint": "success"})
    wait_for_status(world, "waiting for checks on the draft #2: test")
    github.run_workflow(head_of(world), {})
    github.pulls[2]["draft"] = False
    wait_for_status(world, "waiting for checks on #2: test")
    assert github.merges == []
    github.run_workflow(head_of(world), {"test": "success", "lint": "success"})
    until(lambda: github.deployments)


def test_a_draft_that_is_marked_ready_is_given_time_to_start_its_checks(world):
    timing = {"checks_poll_seconds": 600}
    github = ask_to_ship(world, draft=True, gates=[], repo={"required_checks": ["test"]}, timing=timing)
    github.run_workflow(head_of(world), {"test": "skipped"})
    github.pulls[2]["draft"] = False
    world.ledger.commit(jobs.hurry, 1, JobKind.PREPARE_DEPLOY)
    wait_for_status(world, "looking for new checks on #2, which is no longer a draft")
    assert github.merges == []
    world.ledger.commit(jobs.hurry, 1, JobKind.PREPARE_DEPLOY)
    until(lambda: github.deployments)


def test_without_drafts_an_ordinary_pull_request_is_opened_and_people_are_told(world):
    world.github.has_drafts = False
    open_own_pull(world.start(rules=[rule(gates=[], draft=True)]))
    assert world.github.posts() == ["#2 is an ordinary pull request, because GitHub offers no drafts here."]


@pytest.fixture
def queued(world):
    github = ask_to_ship(world, queue=True, timing={"send_seconds": 2})
    assert "to the merge queue of `main`" in github.posts()[-1]
    world.approve()
    assert (github.queue, status_of(world)) == ([2], "**T-1** · #2 is in the merge queue")
    return world


def queue_again(world):
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    world.approve()
    assert world.github.queue == [2]


def test_an_ejected_pull_request_waits_to_be_asked_for_and_only_the_commit_that_the_queue_made_is_deployed(queued):
    queued.github.eject(2, "failed_checks")
    until(lambda: queued.gates()["deploy"] == "superseded")
    queued.settle()
    assert "taken out of the merge queue (`failed checks`)" in queued.github.posts()[-1]
    assert (queued.github.mutations, queued.state()) == (["enqueuePullRequest"], ("waiting", "review"))

    queue_again(queued)
    assert queued.github.deployments == []
    queued.github.is_delivering = False
    with queued.github._lock:
        merged = queued.github.run_queue()
        queued.remote.commit("main", {"later.txt": "x\n"}, "Next in the queue")
    until(lambda: queued.state() == ("done", None))
    assert [each["sha"] for each in queued.github.deployments] == [merged]


def test_a_pause_says_what_the_queue_can_still_merge_and_holds_its_deploy(queued):
    assert "acme/api#2 (T-1)" in queued.cli("pause").stdout
    merged = queued.github.run_queue()
    queued.github.wait_for_echoes()
    assert queued.github.deployments == []
    queued.ledger.commit(pause.end, by="operator")
    until(lambda: queued.state() == ("done", None))
    assert [each["sha"] for each in queued.github.deployments] == [merged]


def test_stop_takes_it_out_of_the_queue_once_even_if_the_answer_is_lost(queued):
    queued.github.fail("POST", "/graphql", DROP, after_accepting=True, containing="dequeue")
    queued.say("@signalbox stop")
    assert (queued.github.queue, queued.github.posts()[-1]) == ([], "#2 is out of the merge queue.")
    assert sum("dequeue" in str(each.body) for each in queued.github.requests) == 1


def test_a_new_change_dequeues_the_old_head_and_a_stop_that_cannot_dequeue_says_so_and_deploys_nothing(queued):
    queued.model.will(NOTES, PROPOSE, SILENCE)
    queued.say("@signalbox add notes first")
    assert (queued.github.queue, queued.gates()["deploy"]) == ([], "superseded")

    queue_again(queued)
    queued.github.fail("POST", "/graphql", error(403, "Forbidden"), containing="dequeue")
    queued.say("@signalbox stop")
    assert "could not be taken out of the merge queue" in queued.github.posts()[-1]
    queued.github.run_queue()
    queued.settle()
    assert queued.github.deployments == []


@pytest.mark.parametrize("gates", [["deploy"], []], ids=["approved", "waived"])
def test_an_objection_takes_it_out_of_the_queue_until_it_is_approved_again(world, gates):
    github = ask_to_ship(world, queue=True, gates=gates)
    if gates:
        world.approve()
    world.model.otherwise = SILENCE
    world.say("@signalbox thanks!")
    assert github.queue == [2]
    world.say("@signalbox do NOT merge this")
    until(lambda: world.gates()["deploy"] == "pending")
    world.settle()
    assert github.queue == [] and any("do NOT merge this" in post for post in github.posts())
    world.approve()
    merged = github.run_queue()
    until(lambda: world.state() == ("done", None))
    assert [each["sha"] for each in github.deployments] == [merged]
