"""A ticket goes from one worker host to another, and they share no disk."""

import shutil

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.pulls import NOTES, PROPOSE_MERGE, RESOLVE, RIVAL, head_of, open_own_pull, parents_of
from tests.support.rig.leases import current_epoch, expire_heartbeats, expire_turn
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, SILENCE, rule
from tickets.runs import snapshots

pytestmark = pytest.mark.slow

ASK = calls("ask", question="More?")
NEVER_SEEN = says("The host that asked for this is gone.")


def shell(command):
    return calls("shell", command=command)


def start(fleet, **settings):
    """The router is a thread here, which starts faster. Its folder is not a host's."""
    fleet.world.start(**{"rules": [rule(gates=["deploy"])], "timing": {"lease_seconds": 6}} | settings)
    return fleet.world, fleet.start_host()


def told(world):
    """What the worker has heard of each restore."""
    return [text for text in world.model.inputs if "Your workspace was lost" in text]


def on_disk(host, pattern):
    return list((host.folder / ".signalbox" / "workspaces").glob(f"T-1-*/{pattern}"))


def test_a_ticket_starts_on_one_host_and_finishes_on_an_empty_one(fleet):
    world, first = start(fleet, rules=[rule()], workspaces={"snapshot_seconds": 0})
    world.model.will(PLAN)
    world.request()
    draft = calls("write_file", path="$SCRATCH/draft.md", content="Half a report.\n")
    world.model.will(FIX, draft, shell("echo unsaved >stray.txt; sleep 600"))
    world.github.comment("maintainer", 1, world.approval_line())
    until(lambda: on_disk(first, "files/stray.txt"), "the command to be under way")
    first.kill()

    world.model.will(shell("sh test.sh; git status --short; cat $SCRATCH/draft.md"), PROPOSE)
    second = fleet.start_host()
    world.settle()
    assert world.model.results[-1] == "PASSED\n M greet.sh\nHalf a report.\n[exit code 0]"
    (note,) = told(world)
    assert "whatever they wrote is gone: shell" in note and "stray.txt" in note
    assert "edit_file" not in note and "draft.md" not in note

    world.model.will(SILENCE)
    world.approve()
    world.pass_checks()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    world.approve()
    assert world.state() == ("done", None) and world.github.pull(2)["merged"]
    assert world.remote.git("diff", "--name-only", "main~", "main") == "greet.sh"
    assert world.remote.git("show", "main:greet.sh") == 'echo "Hello, $1!"'
    assert second.logged("commits.received") and not (second.folder / ".signalbox" / "mirrors").exists()


def test_a_hand_over_loses_nothing_and_a_return_skips_the_stale_workspace(fleet):
    world, first = start(fleet, workspaces={"snapshot_seconds": 3600})
    world.model.will(FIX, shell("echo half >$SCRATCH/half; echo one >hosts.txt; sleep 600"))
    world.github.open_issue("maintainer", "A job", "@signalbox do it")
    until(lambda: [file for file in on_disk(first, "files/hosts.txt") if file.read_text()], "the command's work")
    assert first.stop() == 0

    world.model.will(shell("echo two >>hosts.txt; rm $SCRATCH/half AGENTS.md && touch $SCRATCH/whole"), ASK)
    second = fleet.start_host()
    world.settle()
    assert second.stop() == 0

    world.model.will(shell("cat hosts.txt; git status --short; ls $SCRATCH"), SILENCE)
    first.start()
    world.say("Carry on.")
    assert world.model.results[-1] == "one\ntwo\n D AGENTS.md\n M greet.sh\n?? hosts.txt\nwhole\n[exit code 0]"
    assert ["Nothing else is missing." in note for note in told(world)] == [True, True]
    assert len(first.logged("commits.received")) == 1


def test_a_host_that_comes_back_first_keeps_what_no_snapshot_has(fleet):
    world, host = start(fleet, workspaces={"snapshot_seconds": 3600})
    thinking = world.model.pause()
    world.model.will(NOTES, thinking, NEVER_SEEN, shell("cat notes.txt"), SILENCE)
    world.github.open_issue("maintainer", "A job", "@signalbox do it")
    thinking.wait_until_reached()
    epoch = world.ledger.query(current_epoch)
    host.kill()
    host.start()
    world.ledger.commit(expire_turn, epoch)
    world.settle()
    assert (world.model.results[-1], told(world)) == ("Ours.\n[exit code 0]", [])


def test_a_merge_and_a_mount_move_with_the_ticket(fleet):
    fleet.world.add_repo("acme/docs", {"README.md": "Docs\n"})
    world, first = start(fleet, rules=[rule(gates=["deploy"], read_repos=["acme/docs"])])
    open_own_pull(world)
    before = head_of(world)
    mount, read = calls("mount_repo", repo="acme/docs"), shell("cat $REPOS/acme/docs/README.md; head -n1 greet.sh")
    world.model.will(mount, read, RESOLVE, ASK)
    main = world.github.push_branch("maintainer", "main", RIVAL)
    world.settle()
    assert world.model.results[-2] == "Docs\n<<<<<<< pull-request\n[exit code 0]"

    first.kill()
    world.ledger.commit(expire_heartbeats)
    shutil.rmtree(world.folder / ".signalbox" / "mirrors")  # as on another router
    fleet.start_host()
    world.model.will(mount, read, PROPOSE_MERGE, SILENCE)
    world.say("Carry on.")
    assert "mount acme/docs again" in told(world)[0]
    assert 'Docs\necho "Hello there, $1!"\n[exit code 0]' in world.model.results
    assert parents_of(world, head_of(world)) == [before, main]


def test_what_is_past_a_snapshots_size_is_named_and_the_rest_is_kept(world, postgres):
    world.start(
        database_url=postgres.new_database(), workspaces={"change_mb": 1, "scratch_mb": 1}, rules=[rule(gates=[])]
    )
    large = shell("for at in . $SCRATCH; do head -c 1000001 /dev/zero >$at/large.bin; echo small >$at/small.txt; done")
    world.model.will(large, ASK)
    world.request()
    shutil.rmtree(world.workspace)
    world.model.will(shell("git status --short; ls $SCRATCH"), SILENCE)
    world.say("Carry on.")
    assert world.model.results[-1] == "?? small.txt\nsmall.txt\n[exit code 0]"
    (note,) = told(world)
    assert "past workspaces.change_mb: large.bin." in note
    assert "$SCRATCH lacks what a snapshot cannot hold: large.bin." in note


def test_a_snapshot_between_steps_waits_for_a_background_command(world, postgres):
    def saved(step):
        def look(_request):
            seen.append(world.ledger.query(snapshots.load, 1) is not None)
            return step

        return look

    seen = []
    world.start(database_url=postgres.new_database(), workspaces={"snapshot_seconds": 0}, rules=[rule(gates=[])])
    serve, stop = calls("background", command="sleep 600", wait=0), calls("background", id=1, stop=True)
    world.model.will(serve, FIX, saved(stop), saved(SILENCE))
    world.request()
    assert seen == [False, True] and "id 1: stopped" in world.model.results[-1]
