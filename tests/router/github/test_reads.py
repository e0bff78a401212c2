import pytest

from router.failures import Refused, TryLater
from router.github import reads
from router.github.reads import Checks, Result
from signalbox.demo.serving import Response
from tests.support.fakes.faults import error
from tests.support.rig.world import REPO

GREEN, SKIPPED, RUNNING, RED = Result.GREEN, Result.SKIPPED, Result.RUNNING, Result.RED
COMMIT = "c0ffee" * 6 + "c0ff"
PASSED = Checks()
NONE_YET = Checks(awaited=("a first check",))


@pytest.mark.parametrize(
    ("answer", "role"),
    [
        ({"permission": "admin", "role_name": "admin"}, "admin"),
        ({"permission": "write", "role_name": "maintain"}, "maintain"),
        ({"permission": "read", "role_name": "triage"}, "triage"),
        ({"permission": "write", "role_name": "release-manager"}, "write"),
        ({"permission": "read", "role_name": "admin-helper"}, "read"),
        ({"permission": "write"}, "write"),
        ({"permission": "none", "role_name": ""}, "none"),
        ({"permission": "unheard-of", "role_name": "unheard-of"}, "none"),
    ],
)
def test_a_role_counts_as_itself_or_as_the_one_it_builds_on(github, fake, run, answer, role):
    fake.fail("GET", "/collaborators/someone/permission", Response(200, answer))
    assert run(reads.permission(github, REPO, "someone")) == role


def test_a_404_is_no_permission_only_if_the_repository_can_be_seen(github, run):
    assert run(reads.permission(github, REPO, "stranger")) == "none"
    with pytest.raises(Refused, match="404"):
        run(reads.permission(github, "acme/hidden", "stranger"))


@pytest.mark.parametrize(("status", "failure"), [(403, Refused), (502, TryLater)])
def test_a_failed_look_up_is_not_an_answer(github, fake, run, status, failure):
    fake.fail("GET", "/permission", error(status, "Failed"))
    with pytest.raises(failure):
        run(reads.permission(github, REPO, "someone"))


@pytest.mark.parametrize(
    ("flags", "method"),
    [
        ({}, "squash"),
        ({"allow_squash_merge": False}, "merge"),
        ({"allow_squash_merge": False, "allow_merge_commit": False, "allow_rebase_merge": True}, "rebase"),
    ],
)
def test_the_merge_method_is_the_first_one_allowed(github, fake, run, flags, method):
    fake.repository |= flags
    found = run(reads.repository(github, REPO.upper()))
    assert (found.full_name, found.default_branch, found.is_public) == (REPO, "main", True)
    assert found.merge_methods[0] == method


@pytest.mark.parametrize(("head_repo", "is_fork"), [({"id": 1}, False), ({"id": 2}, True), (None, True)])
def test_a_pull_from_another_or_a_deleted_repository_is_a_fork(github, fake, run, head_repo, is_fork):
    pull = fake._add_pull("visitor", "Fix it", None, "patch", "main")
    pull["head"]["repo"] = head_repo
    assert run(reads.pull(github, REPO, pull["number"])).is_fork is is_fork


@pytest.mark.parametrize(("merged", "commit"), [(False, None), (True, COMMIT)])
def test_githubs_trial_merge_is_not_a_merge(github, fake, run, merged, commit):
    pull = fake._add_pull("visitor", "Fix it", None, "patch", "main")
    pull.update(state="closed", merged=merged, merge_commit_sha=COMMIT)
    assert run(reads.pull(github, REPO, pull["number"])).merge_commit == commit


@pytest.mark.parametrize(
    ("results", "required", "verdict"),
    [
        ([], None, NONE_YET),
        ([("test", SKIPPED)], None, NONE_YET),
        ([("test", GREEN), ("docs", SKIPPED)], None, PASSED),
        ([("test", GREEN), ("lint", RUNNING)], None, Checks(awaited=("lint",))),
        ([("test", GREEN), ("lint", RED), ("docs", RED)], None, Checks(failed=("docs", "lint"))),
        ([], ["test"], Checks(awaited=("test",))),
        ([("test", GREEN), ("lint", RED), ("docs", RUNNING)], ["test"], PASSED),
        ([("test", GREEN)], ["test", "lint"], Checks(awaited=("lint",))),
        ([("test", SKIPPED)], ["test"], PASSED),
        ([("test", SKIPPED), ("build", RED)], ["test"], Checks(failed=("build",))),
        ([("test", Result.NEUTRAL), ("lint", RED)], ["test"], PASSED),
        ([("test", SKIPPED), ("test", GREEN), ("lint", RED)], ["test"], PASSED),
        ([("Test", GREEN), ("test (3.12)", GREEN)], ["test"], Checks(awaited=("test",))),
        ([("test", RED), ("lint", RUNNING)], ["test", "lint"], Checks(("test",), ("lint",))),
        ([("test", RED), ("test", GREEN)], ["test"], Checks(failed=("test",))),
        ([("test", GREEN), ("test", RUNNING)], ["test"], Checks(awaited=("test",))),
        ([("test", GREEN), ("test", SKIPPED)], ["test"], PASSED),
        ([("test", RED)], [], PASSED),
    ],
)
def test_judging_checks(results, required, verdict):
    assert reads.judge(results, required) == verdict


@pytest.mark.parametrize(
    ("results", "verdict"),
    [([SKIPPED], Checks(awaited=("test",))), ([SKIPPED, GREEN], PASSED), ([Result.NEUTRAL], PASSED)],
)
def test_a_required_check_that_passed_a_draft_over_has_not_passed(results, verdict):
    assert reads.judge([("test", each) for each in results], ["test"], is_draft=True) == verdict


@pytest.mark.parametrize(
    ("status", "conclusion", "verdict"),
    [
        ("completed", "success", PASSED),
        *(("completed", word, NONE_YET) for word in ("neutral", "skipped")),
        *(
            ("completed", word, Checks(failed=("test",)))
            for word in ("failure", "cancelled", "timed_out", "action_required", "stale", "unheard_of")
        ),
        *((word, None, Checks(awaited=("test",))) for word in ("queued", "in_progress", "waiting")),
        ("queued", "success", Checks(awaited=("test",))),
    ],
)
def test_what_a_check_run_means(github, fake, run, status, conclusion, verdict):
    fake.check_runs[COMMIT] = [{"name": "test", "status": status, "conclusion": conclusion}]
    assert run(reads.checks(github, REPO, COMMIT, None)) == verdict


@pytest.mark.parametrize(
    ("state", "verdict"),
    [
        ("success", PASSED),
        ("pending", Checks(awaited=("ci/build",))),
        ("failure", Checks(failed=("ci/build",))),
        ("error", Checks(failed=("ci/build",))),
    ],
)
def test_a_commit_status_counts_beside_check_runs(github, fake, run, state, verdict):
    fake.report_check(COMMIT, "test", "success")
    fake.statuses[COMMIT] = [{"context": "ci/build", "state": state}]
    assert run(reads.checks(github, REPO, COMMIT, ["test", "ci/build"])) == verdict


def test_a_failure_on_a_later_page_is_seen(github, fake, run):
    fake.page_size = 1
    fake.report_check(COMMIT, "test", "success")
    fake.report_check(COMMIT, "lint", "failure")
    fake.statuses[COMMIT] = [{"context": "build", "state": "success"}, {"context": "scan", "state": "error"}]
    assert run(reads.checks(github, REPO, COMMIT, None)) == Checks(failed=("lint", "scan"))


def test_requiring_no_checks_asks_nothing(github, fake, run):
    assert run(reads.checks(github, REPO, COMMIT, [])) == PASSED
    assert fake.requests == []
