"""Work that nobody asked for opens an issue of its own."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from adapters import clock
from signalbox.demo.script import says
from tests.support.fakes.faults import DROP, error
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, REPO, SILENCE, rule
from tickets.models.tables import LiveRule, PeriodicTask

pytestmark = pytest.mark.slow

RED = rule(name="red", events=["ci.failed"], repos=[REPO], mention=False, scope="change", report_to=REPO)


def break_main(world, *names):
    commit = world.remote.head("main")
    for name in names or ["test"]:
        world.github.finish_job(commit, name, "failure", "Error: the greeting is wrong", branch="main")
    world.settle()
    return commit


def test_a_red_default_branch_opens_one_issue_and_one_ticket_that_has_the_log(world):
    world.model.will(PLAN)
    world.start(rules=[RED])
    commit = break_main(world, "test", "lint")
    world.github.set_status(commit, "coverage", "failure")
    world.settle()
    assert [issue["title"] for issue in world.github.issues.values()] == [f"CI failed on main at {commit[:12]}: test"]
    assert [(each["thread"], each["requester"]) for each in world.tickets] == [(f"github:{REPO}#1", "ci")]
    assert "Error: the greeting is wrong" in "\n".join(world.model.said_to("user", 0))

    world.remote.commit("main", {"NEWS": "Unrelated.\n"}, "Still broken")
    break_main(world)
    assert "T-1 is already on it" in world.events[-1]["reason"]

    world.model.will(SILENCE)
    world.approve("visitor")
    assert world.gates()["plan"] == "pending"
    world.approve("reviewer")
    assert world.gates()["plan"] == "approved"


def test_a_forks_main_a_cancelled_run_and_another_branch_open_nothing(world):
    world.start(rules=[RED])
    pull = world.github.open_pull("visitor", "From a fork", {"NEWS": "x\n"}, from_fork=True)
    world.github.finish_job(world.github.pull(pull)["head"]["sha"], "test", "failure", branch="main")
    world.github.finish_job(world.remote.head("main"), "test", "cancelled", branch="main")
    world.github.finish_job(world.remote.commit("other", {}, "Elsewhere"), "test", "failure", branch="other")
    world.settle()
    assert [event["decision"] for event in world.events] == ["dropped"] * 4
    assert "not on the default branch" in world.events[1]["reason"]
    assert world.github.writes == []


def test_polling_sees_a_commit_fail_after_the_branch_has_moved_on(world):
    world.model.otherwise = SILENCE
    commit = world.remote.head("main")
    world.github.report_check(commit, "test", None)
    world.poll_only().start(rules=[RED]).settle()
    world.remote.commit("main", {"NEWS": "Unrelated.\n"}, "Later")
    world.settle()
    world.github.finish_job(commit, "test", "failure")
    until(lambda: world.tickets)
    assert commit[:12] in world.github.issues[1]["title"]


def test_an_issue_whose_answer_was_lost_is_found_and_not_opened_twice(world):
    world.model.otherwise = SILENCE
    world.github.fail("POST", "/issues$", DROP, after_accepting=True)
    world.start(rules=[RED], timing={"send_seconds": 1})
    break_main(world)
    assert (len(world.github.issues), [each["thread"] for each in world.tickets]) == (1, [f"github:{REPO}#1"])


def test_a_repository_without_issues_is_one_visible_failure(world):
    refusal = world.github.fail("POST", "/issues$", error(410, "Issues are disabled for this repo"), times=None)
    world.start(rules=[RED])
    break_main(world)
    assert (refusal.hits, world.tickets) == (1, [])
    assert "Issues are disabled" in world.events[0]["reason"]


@pytest.mark.parametrize("mode", ["live", "observe"])
def test_a_schedule_reports_in_a_new_issue_unless_it_only_observes(world, mode):
    due = clock.now() - timedelta(minutes=30)
    daily = {"name": "daily", "cron": f"{due:%M %H} * * *", "prompt": "Sum up.", "repo": REPO, "report_to": REPO}
    world.model.otherwise = says("All is well.")
    world.start(schedules=[daily], mode=mode)
    until(lambda: world.ledger.query(lambda db: any(feed.cursor for feed in db.query(PeriodicTask))))
    world.daemon.stop()
    earlier = due - timedelta(minutes=30)
    for change in (
        update(PeriodicTask).values(started_at=earlier, read_until=earlier),
        update(LiveRule).values(since=earlier),
    ):
        world.ledger.commit(lambda db, change=change: db.execute(change))
    world.start()
    until(lambda: world.events)
    world.settle()
    reports = [(issue["title"][:10], world.github.posts(number)) for number, issue in world.github.issues.items()]
    assert reports == ([("daily, due", ["All is well."])] if mode == "live" else [])
