"""A base branch that moves, and people who push, under a ticket's pull request."""

import shutil

import pytest

from signalbox.demo.script import calls
from tests.support.builders.pulls import NOTES, PROPOSE_MERGE, RESOLVE, RIVAL, head_of, open_own_pull, parents_of
from tests.support.fakes.faults import error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, SILENCE, rule

pytestmark = pytest.mark.slow

WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def ungated(world):
    open_own_pull(world.start(rules=[rule(gates=["deploy"])]))
    return world


def move_main(world, files):
    commit = world.github.push_branch("maintainer", "main", files)
    world.settle()
    return commit


@pytest.mark.main_flow
def test_a_conflict_between_two_tickets(world):
    github, model = world.github, world.model
    world.start(rules=[rule(gates=["change"])], repos={"acme/api": {"required_checks": []}})
    rival = calls("edit_file", path="greet.sh", old="Helo", new="Helo there")
    for issue, edits in ((1, [FIX]), (3, [rival, NOTES])):
        model.will(*edits, PROPOSE)
        world.request()
        model.will(SILENCE)
        world.approve(number=issue)
    before = head_of(world)

    model.will(DEPLOY, calls("read_file", path="greet.sh"), RESOLVE, PROPOSE_MERGE)
    world.say("@signalbox ship it", number=3)
    main = world.remote.head("main")
    assert (world.state(2), world.state(1), head_of(world)) == (("done", None), ("waiting", "gate"), before)
    assert any("<<<<<<< pull-request" in result for result in model.results)
    request = github.posts(1)[-1]
    assert f"Push a merge of `main` (at {main[:12]})" in request and "In conflict: `greet.sh`." in request
    assert '+echo "Hello there, $1!"' in request and "notes.txt" not in request

    model.will(DEPLOY)
    world.approve()
    assert parents_of(world, head_of(world)) == [before, main]
    assert github.pull(2)["title"] == "Fix the greeting"
    assert world.remote.git("show", "main:greet.sh", "main:notes.txt") == 'echo "Hello there, $1!"\nOurs.'


def test_polling_alone_notices_a_conflict_and_a_base_that_merely_moves_wakes_nobody(world):
    world.poll_only().start(rules=[rule(gates=["deploy"])], repos={"acme/api": {"required_checks": []}})
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    calls_made = world.model.calls_made
    move_main(world, {"other.txt": "x\n"})
    assert (world.gates()["deploy"], world.model.calls_made) == ("pending", calls_made)

    world.model.will(RESOLVE, PROPOSE_MERGE, SILENCE)
    main = move_main(world, RIVAL)
    assert (parents_of(world, head_of(world))[1], world.gates()["deploy"]) == (main, "superseded")


def test_a_refused_comparison_parks_nothing_and_an_unknown_conflict_is_found_at_the_deploy_before_any_check(ungated):
    refusal = ungated.github.fail("GET", "/pulls/2", error(403, "Resource not accessible by integration"), times=None)
    move_main(ungated, {"greet.sh": "echo Hi\n"})
    assert ungated.state() == ("waiting", "review")
    assert "errand.abandoned" in [entry["action"] for entry in ungated.ticket()["audit"]]

    refusal.clear()
    main = ungated.remote.commit("main", RIVAL, "Unannounced")
    ungated.model.will(DEPLOY, RESOLVE, PROPOSE_MERGE, SILENCE)
    ungated.say("@signalbox ship it")
    assert (parents_of(ungated, head_of(ungated))[1], ungated.gates()["deploy"]) == (main, "unrequested")


def test_markers_are_refused_and_inherited_workflows_need_no_approval(ungated):
    half = calls("shell", command="sed -i '/^<<<<<<<\\|^>>>>>>>/d' greet.sh")
    ungated.model.will(PROPOSE_MERGE, half, PROPOSE_MERGE, RESOLVE, PROPOSE_MERGE, SILENCE)
    main = move_main(ungated, RIVAL | {WORKFLOW: "on: push\n"})
    assert sum("conflict markers are left in greet.sh" in text for text in ungated.model.inputs) == 2
    assert (parents_of(ungated, head_of(ungated))[1], ungated.github.posts()) == (main, [])


def test_nothing_of_the_workers_hides_in_a_merge(ungated):
    """Putting back the branch's own version of a file changes nothing against the first parent."""
    before = head_of(ungated)
    ungated.model.will(RESOLVE, calls("shell", command="git show HEAD^1:AGENTS.md > AGENTS.md"), PROPOSE_MERGE)
    move_main(ungated, RIVAL | {"AGENTS.md": "A stricter guide.\n"})
    request = ungated.github.posts()[-1]
    assert "protected path (`AGENTS.md`)" in request and "-A stricter guide." in request

    shutil.rmtree(ungated.folder / ".signalbox" / "mirrors")  # as on another router
    ungated.model.will(SILENCE)
    ungated.approve()
    assert parents_of(ungated, head_of(ungated))[0] == before


def test_a_persons_push_during_a_merge_keeps_the_resolution(world):
    world.model.will(FIX, PROPOSE, SILENCE)
    world.start(rules=[rule(gates=["change"])]).request()
    world.approve()
    world.model.will(RESOLVE, PROPOSE_MERGE)
    main = move_main(world, RIVAL)
    world.model.will(PROPOSE_MERGE)
    theirs = world.github.push("reviewer", 2, {"theirs.txt": "x\n"})
    world.settle()
    world.model.will(SILENCE)
    world.approve()
    assert parents_of(world, head_of(world)) == [theirs, main]
    assert world.remote.git("show", f"{head_of(world)}:greet.sh") == 'echo "Hello there, $1!"'


def test_three_merges_then_one_escalation(ungated):
    for number in range(3):
        ungated.model.will(calls("write_file", path="greet.sh", content=f"ours {number}\n"), PROPOSE_MERGE, SILENCE)
        move_main(ungated, {"greet.sh": f"theirs {number}\n"})
    for number in (3, 4):
        move_main(ungated, {"greet.sh": f"theirs {number}\n"})
    [notice] = ungated.github.posts()
    assert ungated.state() == ("parked", "stuck") and "#2 conflicts with `main`, after 3 merges" in notice

    ungated.model.will(RESOLVE, PROPOSE_MERGE, SILENCE)
    ungated.remote.git("update-ref", "refs/heads/main", "main^")
    ungated.say("@signalbox resume")
    assert parents_of(ungated, head_of(ungated))[1] == ungated.remote.head("main")


def test_pushes_that_keep_overtaking_a_change_draw_on_the_same_count(world):
    world.start(rules=[rule(gates=["change"])])
    world.github.open_pull("reviewer", "A patch", {"theirs.txt": "x\n"})
    world.model.will(FIX, *[PROPOSE] * 4)
    world.say("@signalbox fix the greeting here")
    for number in range(4):
        assert world.state() == ("waiting", "gate")
        world.github.push("formatter[bot]", 1, {"theirs.txt": f"{number}\n"})
        world.settle()
    assert world.state() == ("parked", "stuck")


def test_a_branch_that_must_be_up_to_date_is_merged_only_once_the_review_is_in(ungated):
    ungated.github.protect(up_to_date=True, reviews=1)
    before, main = head_of(ungated), move_main(ungated, {"other.txt": "x\n"})
    ungated.pass_checks()
    ungated.model.will(DEPLOY)
    ungated.say("@signalbox ship it")
    assert "it needs an approving review" in ungated.ticket()["detail"]

    ungated.model.will(PROPOSE_MERGE, DEPLOY)
    ungated.github.review("owner", 2, state="approved")  # by someone with no say here, so it wakes nobody
    until(lambda: head_of(ungated) != before)
    assert parents_of(ungated, head_of(ungated)) == [before, main]
    ungated.pass_checks()
    until(lambda: ungated.gates()["deploy"] == "pending")
