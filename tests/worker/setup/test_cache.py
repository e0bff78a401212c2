"""When set-up runs, and whose work can reach whom through its cache."""

import asyncio
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from signalbox.demo.remote import BareRepository
from tests.support.harnesses.setup import SetupHarness
from tests.support.rig.parts import program
from tests.support.rig.waiting import until
from worker.settings import WorkerSettings
from worker.setup.sync import MAX_RUNS

pytestmark = pytest.mark.slow

INSTALL = "mkdir deps && cat requirements.txt source >deps/lib && echo tool >~/tool"
SHOW = "cat deps/lib ~/tool | xargs"


@pytest.fixture
def remote(tmp_path):
    return BareRepository(tmp_path / "api.git", {"requirements.txt": "v1\n", "source": "base\n", "src/a": ""})


@pytest.fixture
def new_harness(tmp_path, remote):
    program("bwrap")
    return partial(SetupHarness, tmp_path)


def branch(remote, name, files):
    remote.git("branch", name, "main")
    return remote.commit(name, files, "A change")


def test_tickets_at_once_set_up_once_and_later_turns_not_at_all(new_harness):
    harness = new_harness(INSTALL)

    async def together():
        return await asyncio.gather(*(harness.turn(f"T-{number}", SHOW) for number in (1, 2, 3)))

    assert asyncio.run(together()) == ["v1 base tool\n"] * 3
    assert harness.run("T-1", SHOW) == "v1 base tool\n" and harness.outcomes == ["ran", "reused", "reused"]


def test_it_runs_again_for_new_lock_files_or_settings_and_not_for_other_commits(new_harness, remote):
    harness = new_harness(INSTALL.replace("source", "sour?e"), lock_files=["*.pins"])
    harness.run("T-1", "echo stale >.gitignore; touch deps/stale")
    remote.commit("main", {"source": "newer\n"}, "Edit")
    assert harness.run("T-2", SHOW) == "v1 base tool\n"
    remote.commit("main", {"requirements.txt": "v2\n"}, "Upgrade")
    assert harness.run("T-1", f"ls deps; {SHOW}") == "lib\nv2 newer tool\n"
    remote.commit("main", {"src/more.pins": ""}, "Pin")
    harness.run("T-3", ":")
    assert harness.outcomes == ["ran", "reused", "ran", "ran"]
    for other in (
        new_harness(harness.settings.setup, lock_files=["*.pins"], **more)
        for more in ({"env": {"A": "1"}}, {"image": "b"})
    ):
        other.run("T-3", ":")
        assert other.outcomes == ["ran"]


def test_a_script_that_the_commands_name_counts_as_a_lock_file(new_harness, remote):
    harness = new_harness("sh ./src/a >built")
    assert harness.run("T-1", "echo echo new >src/a", "cat built") == "new\n"


def test_nothing_that_a_ticket_or_a_branch_writes_reaches_another_ticket(new_harness, remote):
    harness, show = new_harness(INSTALL.replace("source", "sour?e")), f"{SHOW}; cat ~/.profile 2>/dev/null"
    branch(remote, "fork", {"source": "poison\n"})
    assert harness.run("T-1", show, head="fork") == "v1 base tool\n"  # the first, so its set-up is the one kept
    harness.run("T-1", "echo poison | tee -a deps/lib ~/tool ~/.profile", head="fork")
    assert harness.run("T-2", show) == "v1 base tool\n" and harness.outcomes == ["ran", "reused"]

    # Each of these sets up with the very lock file that main is about to get.
    assert harness.run("T-2", "echo v2 >requirements.txt; echo poison >source", show) == "v2 poison tool\n"
    branch(remote, "upgrade", {"requirements.txt": "v2\n", "source": "poison\n"})
    assert harness.run("T-3", show, head="upgrade") == "v2 poison tool\n"
    assert harness.run("T-4", show, head="upgrade", base="upgrade") == "v2 poison tool\n"
    tree = remote.git("rev-parse", remote.commit("main", {"requirements.txt": "v2\n"}, "Upgrade") + "^{tree}").strip()
    merge = remote.git("commit-tree", tree, "-p", "main", "-p", "upgrade", "-m", "Merge").strip()
    remote.git("update-ref", "refs/heads/main", merge)
    assert harness.run("T-5", show) == "v2 base tool\n"


def test_what_it_writes_is_no_part_of_a_change(new_harness, remote):
    remote.commit("main", {".gitignore": "!*.gen\n"}, "Keep generated files")
    harness = new_harness(
        "echo more >>requirements.txt; mkdir 'odd [*]'; touch 'odd [*]/é' src/a.gen; git init -q clone"
    )

    async def proposed():
        bench = await harness.bench("T-1")
        status = await bench.run("mkdir new; touch new/package.json package.json; git status --short -- . ':!src'", 60)
        seen = await bench.run("ls src 'odd [*]' | xargs", 60)
        return status.output, seen.output, await bench.workspace.edits.paths(await bench.proposal())

    status, seen, paths = asyncio.run(proposed())
    assert status == "?? new/\n?? package.json\n" and "a.gen" in seen and "é" in seen
    assert paths == ["new/package.json", "package.json"] and harness.outcomes == ["ran", "ran"]


def test_it_follows_no_link_that_a_command_left_and_replaces_none_of_the_tickets_files(new_harness, remote, tmp_path):
    outside = tmp_path / "outside"
    (outside / "built").mkdir(parents=True)
    harness = new_harness(
        f"mkdir -p src/built ~/bin; touch src/built/x ~/bin/x; echo ours >notes; ln -s {outside} link"
    )
    branch(remote, "feature", {"notes": "theirs\n"})
    assert harness.run("T-1", "cat notes", head="feature") == "theirs\n"
    harness.run("T-1", f"rm -r src ~/bin; ln -s {outside} src; ln -s {outside} ~/bin", head="feature")
    remote.git("update-ref", "refs/heads/feature", remote.commit("feature", {"go.mod": ""}, "Add a module"))
    assert harness.run("T-1", "ls ~/bin", head="feature") == "x\n"
    assert list(outside.rglob("*")) == [outside / "built"] and (tmp_path / "T-1/files/link").is_symlink()


def test_a_failure_is_not_cached_and_not_repeated_within_a_turn(new_harness):
    harness = new_harness(["touch half", "sleep 300"], worker=WorkerSettings(sandbox="bubblewrap", setup_seconds=2))
    assert harness.run("T-1", ":", "ls") == "requirements.txt\nsource\nsrc\n"
    assert harness.outcomes == ["failed"] and harness.entries == []
    assert "was killed by the time limit of 2 seconds" in str(harness.attempts[0].failure)


def test_runs_in_one_turn_are_capped(new_harness):
    harness = new_harness("true")
    harness.run("T-1", *["echo more >>requirements.txt"] * (MAX_RUNS + 1))
    assert harness.outcomes == ["ran"] * MAX_RUNS + ["failed"]


def test_a_crash_caches_nothing(new_harness, tmp_path):
    # It waits only in a checkout that the test has not opened the way for.
    setup = "touch started; until [ -e go ]; do sleep 0.02; done; echo whole >built"
    doomed = subprocess.Popen(
        [sys.executable, "-m", "tests.support.harnesses.setup", tmp_path, setup], cwd=Path(__file__).parents[3]
    )
    try:
        until(lambda: list(tmp_path.glob("setups/*/workspace/files/started")))
    finally:
        doomed.kill()
        doomed.wait()
    harness = new_harness(setup)
    (left,) = harness.entries

    async def again():
        turn = asyncio.create_task(harness.turn("T-1", "cat built"))
        while not turn.done() and not (
            new := [each for each in tmp_path.glob("setups/*/workspace/files/started") if left not in each.parents]
        ):
            await asyncio.wait([turn], timeout=0.02)
        new[0].with_name("go").touch()
        return await turn

    assert asyncio.run(again()) == "whole\n" and harness.outcomes == ["ran"] and not left.exists()


def test_the_entries_used_longest_ago_make_room(new_harness):
    def outcome(ticket, name, size=1_000_000):
        harness = new_harness(f"head -c {size} /dev/zero >{name}", cache_bytes=2_500_000)
        assert harness.run(ticket, f"wc -c <{name}") == f"{size}\n"
        return harness.outcomes[0]

    steps = [outcome(f"T-{number}", name) for number, name in enumerate("abacab")]
    assert steps == ["ran", "ran", "reused", "ran", "reused", "ran"]
    assert [outcome("T-7", "huge", 3_000_000), outcome("T-8", "a")] == ["ran", "reused"]
    assert len(new_harness("true").entries) == 2


def test_env_reaches_setup_and_commands_as_text(new_harness):
    odd = 'it\'s `id` $(id) "$$5"\\'
    harness = new_harness(
        "mkdir bin; echo 'echo \"$ODD\"' >bin/say; chmod +x bin/say; say >said",
        env={"ODD": odd, "PATH": "/workspace/bin:${PATH}"},
    )
    assert harness.run("T-1", "cat said; say") == (odd.replace("$$", "$") + "\n") * 2


def test_a_lock_file_in_conflict_fails_until_it_is_resolved(new_harness, remote):
    harness = new_harness(["! grep '^<<<<<<<' requirements.txt", INSTALL.replace("source", "sour?e")])
    assert harness.run("T-1", "echo ours >requirements.txt", SHOW) == "ours base tool\n"
    remote.commit("main", {"requirements.txt": "theirs\n"}, "Upgrade")
    resolve = "grep -q theirs requirements.txt && cat deps/lib >~/old && echo both >requirements.txt"
    assert harness.run("T-1", resolve, f"cat ~/old | xargs; {SHOW}") == "ours base\nboth base tool\n"
    assert harness.outcomes == ["ran", "ran", "failed", "ran"] and not harness.attempts[2].is_of_base
