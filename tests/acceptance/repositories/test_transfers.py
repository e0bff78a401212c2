"""Commits reach a worker through the ledger when the router's mirrors are not on its disk."""

import random
import shutil

import pytest
from sqlalchemy import func, select

from router.git.mirror import Mirrors
from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.support.builders.pulls import NOTES, PROPOSE_MERGE, RESOLVE, RIVAL, head_of, open_own_pull, parents_of
from tests.support.rig.world import FIX, SILENCE, rule
from tickets.db.ledger import LedgerUnavailable
from tickets.queue import rpc
from tickets.queue.rpc import Part

pytestmark = [pytest.mark.slow, pytest.mark.one_process, pytest.mark.with_slack]

ASK = calls("ask", question="More?")


@pytest.fixture
def apart(world, monkeypatch):
    """Not yet started. Its router keeps its mirrors outside data_dir."""
    monkeypatch.setattr(
        "signalbox.daemon.runtime.Mirrors", lambda _, remote_of: Mirrors(world.folder / "far", remote_of)
    )
    monkeypatch.setattr(rpc, "PART_BYTES", 40_000)
    world.configure(rules=[rule(gates=["deploy"])])
    return world


def noise(size):
    """Text that git compresses to no less than `size` bytes."""
    return random.Random(size).randbytes(size).hex()


def received(world):
    return [entry["bytes"] for entry in world.daemon.logged("commits.received")]


def lose_every_disk(world):
    for folder in (world.folder / "far", *(world.folder / ".signalbox").glob("*/")):
        shutil.rmtree(folder)


def test_history_travels_once_and_then_only_what_is_new(apart):
    apart.remote.commit("main", {"large.txt": noise(200_000)}, "Add a large file")
    apart.remote.git("tag", "v1")
    apart.start().model.otherwise = says("Hello.")
    for _ in range(3):
        apart.github.open_issue("maintainer", "A question", "@signalbox what is this?")
    apart.settle()
    (whole,) = received(apart)
    assert whole > 200_000

    apart.remote.commit("main", {"AGENTS.md": "A newer guide.\n"}, "Rewrite the guide")
    apart.model.will(calls("shell", command="git log --format=%s; git fsck --no-dangling; wc -c <large.txt"))
    apart.request()
    assert apart.model.results == ["Rewrite the guide\nAdd a large file\nStart the project\n400000\n[exit code 0]"]
    assert "A newer guide." in apart.model.said_to("system")[0]
    assert len(received(apart)) == 2 and received(apart)[1] < 1_000
    assert apart.ledger.query(lambda db: db.scalar(select(func.count()).select_from(Part))) == 0

    apart.remote.git("tag", "-d", "v1")
    apart.remote.git("tag", "-am", "On a commit that the host has", "v1/final")
    apart.model.will(calls("shell", command="git tag; git describe"))
    apart.request()
    assert apart.model.results[-1] == "v1/final\nv1/final\n[exit code 0]"


def test_a_transfer_that_is_cut_short_starts_again(apart, monkeypatch):
    apart.remote.commit("main", {"large.txt": noise(200_000)}, "Add a large file")
    store, stored = rpc.store_part, []

    def store_part(db, lease, seq, content):
        stored.append(seq)
        if len(stored) == 3:
            raise LedgerUnavailable
        store(db, lease, seq, content)

    monkeypatch.setattr(rpc, "store_part", store_part)
    apart.start().model.will(calls("shell", command="wc -c <large.txt"), SILENCE)
    apart.request()
    assert stored[:5] == [0, 1, 2, 0, 1]
    assert apart.model.results == ["400000\n[exit code 0]"]


def test_a_history_past_the_limit_parks_the_ticket_and_names_the_setting(apart):
    apart.remote.commit("main", {"large.txt": noise(1_050_000)}, "Add a large file")
    apart.start(workspaces={"repo_mb": 1}).request()
    assert (apart.state(), apart.model.calls_made) == (("parked", "stuck"), 0)
    assert "the limit is 1 MB. The operator can raise `workspaces.repo_mb`" in apart.ticket()["detail"]


def test_a_shallow_repository_travels(apart):
    tip = apart.remote.commit("main", {"new.txt": "new\n"}, "The only commit")
    whole = apart.remote.path.rename(apart.folder / "whole.git")
    run_git(apart.folder, "clone", "--quiet", "--bare", "--depth=1", whole.as_uri(), str(apart.remote.path))
    apart.start().model.will(calls("shell", command="git log --format=%H"), SILENCE)
    apart.request()
    assert apart.model.results == [f"{tip}\n[exit code 0]"]


def test_a_resolution_outlives_its_trial_merge(apart):
    """The snapshot stands on a merge that no remote has, and that the ticket's checkout no longer names."""
    open_own_pull(apart.start())
    apart.model.will(RESOLVE, ASK)
    main = apart.github.push_branch("maintainer", "main", RIVAL)
    apart.settle()
    theirs = apart.github.push("reviewer", 2, {"theirs.txt": "x\n"})
    apart.settle()
    lose_every_disk(apart)
    apart.model.will(PROPOSE_MERGE, SILENCE)
    apart.say("Carry on.")
    assert parents_of(apart, head_of(apart)) == [theirs, main]
    assert apart.remote.git("show", f"{head_of(apart)}:greet.sh") == 'echo "Hello there, $1!"'


def test_edits_on_a_commit_that_is_gone_for_good_are_carried_over(apart):
    start = apart.remote.head("main")
    apart.remote.commit("main", {"secret.txt": "oops\n"}, "A mistake")
    apart.start().model.will(FIX, NOTES, ASK)
    apart.request()
    apart.remote.git("update-ref", "refs/heads/main", start)
    apart.remote.git("gc", "--quiet", "--prune=now")
    lose_every_disk(apart)
    apart.model.will(calls("shell", command="git status --short; git rev-parse HEAD"), SILENCE)
    apart.say("Carry on.")
    assert "Your edits were carried over to another commit, because commit" in "".join(apart.model.inputs)
    assert apart.model.results[-1].startswith(" M greet.sh\n?? ") and start in apart.model.results[-1]


def test_on_one_machine_nothing_travels_even_after_the_mirror_is_lost(world):
    world.start(rules=[rule(gates=[])]).model.will(FIX, ASK, SILENCE)
    world.request()
    for folder in ("workspaces", "mirrors"):
        shutil.rmtree(world.folder / ".signalbox" / folder)
    world.say("Carry on.")
    assert world.state() == ("done", None)
    assert not (world.folder / ".signalbox" / "repositories").exists()
