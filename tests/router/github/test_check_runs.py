import pytest

from router.github import failed_checks, reads
from router.github.reads import Checks
from tests.support.fakes.faults import error
from tests.support.fakes.github.schemas import mismatches, model
from tests.support.rig.world import REPO

COMMIT = "c0ffee" * 6 + "c0ff"
PASSED, FAILED, AWAITED = Checks(), Checks(failed=("test",)), Checks(awaited=("test",))


@pytest.mark.parametrize(
    ("first", "second", "how", "verdict"),
    [
        ({"test": "failure"}, {"test": "success"}, {}, PASSED),
        ({"test": "cancelled"}, {"test": "success"}, {}, PASSED),
        ({"test (${{ matrix.os }})": "cancelled"}, {"test (linux)": "success"}, {}, PASSED),
        ({"test": "cancelled"}, {"test": None}, {}, AWAITED),
        ({"test": "failure"}, {}, {}, AWAITED),
        ({"test": "success"}, {"test": "failure"}, {}, FAILED),
        ({"test": "failure"}, {"test": "skipped", "lint": "success"}, {}, FAILED),
        ({"test": "cancelled"}, {"test": "skipped", "lint": "success"}, {}, FAILED),
        ({"test": "failure"}, {"lint": "success"}, {}, FAILED),
        ({"test": "failure"}, {"test": "success"}, {"workflow": 2}, FAILED),
        ({"test": "failure"}, {"test": "success"}, {"event": "push"}, FAILED),
    ],
)
def test_only_a_later_run_of_the_same_job_makes_a_failure_good(github, fake, run, first, second, how, verdict):
    fake.run_workflow(COMMIT, first)
    fake.run_workflow(COMMIT, second, **how)
    assert run(reads.checks(github, REPO, COMMIT, None)) == verdict
    assert tuple(check.name for check in run(failed_checks.summarise(github, REPO, COMMIT)).red) == verdict.failed


def test_a_failure_stands_if_the_workflow_runs_cannot_be_read(github, fake, run):
    fake.run_workflow(COMMIT, {"test": "failure"})
    fake.run_workflow(COMMIT, {"test": "success"})
    fake.fail("GET", "/actions/runs", error(403, "Resource not accessible by integration"))
    assert run(reads.checks(github, REPO, COMMIT, None)) == FAILED


def test_green_checks_cost_no_further_call(github, fake, run):
    fake.run_workflow(COMMIT, {"test": "success"})
    assert run(reads.checks(github, REPO, COMMIT, None)) == PASSED
    assert not any("/actions/" in request.path for request in fake.requests)


@pytest.mark.slow
def test_the_fakes_runs_fit_githubs_schemas(fake):
    fake.run_workflow(COMMIT, {"test": "failure"})
    assert mismatches(fake.ci_runs, model("[WorkflowRun]")) == []
    assert mismatches(fake.check_runs[COMMIT], model("[CheckRun]")) == []
