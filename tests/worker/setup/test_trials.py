"""Trying other code than the checkout's, and what a command is told where it cannot write. In real sandboxes."""

import asyncio
import re

import pytest

from rules.scope import Scope
from signalbox.demo.remote import BareRepository
from tests.support.harnesses.setup import SetupHarness
from tests.support.rig.parts import program
from worker.evidence.paths import is_test
from worker.settings import WorkerSettings
from worker.tools.commands.read_only import explain

# Like an editable install, it names the checkout by its whole path.
INSTALL = 'mkdir .venv && printf "#!/bin/sh\\ncat $PWD/code\\n" >.venv/show && chmod +x .venv/show'
SHOW = "echo $(.venv/show; ls tests)"


def new_harness(tmp_path, sandbox):
    program("bwrap")
    BareRepository(tmp_path / "api.git", {"code": "old\n", "tests/first": "", ".gitignore": "built\n"})
    return SetupHarness(tmp_path, INSTALL, worker=WorkerSettings(sandbox=sandbox))


@pytest.mark.parametrize("sandbox", ["bubblewrap", pytest.param("none", marks=pytest.mark.slow)])
def test_a_trial_runs_the_code_asked_for_and_leaves_the_edits_alone(tmp_path, sandbox):
    harness = new_harness(tmp_path, sandbox)

    async def scenario():
        bench = await harness.bench("T-1")

        async def on(code, command=SHOW):
            return (await bench.try_on(code, command, 60))[0].output.strip()

        await bench.run("echo new >code; touch tests/second", 60)
        (bench.workspace.root / "trial-of-a-crash").mkdir()
        assert await on("base", f"{SHOW}; touch built $SCRATCH/kept") == "old first"
        assert await on("base", f"{SHOW} built*; ls ~/kept >/dev/null; echo spoilt >code") == "old first built"
        assert await on("base") == "old first"
        assert await on(is_test, f"{SHOW} built*") == "old first second built*"
        assert await on("copy", f"{SHOW}; rm -r code tests") == "new first second"
        assert (await bench.run(f"{SHOW}; ls $SCRATCH", 60)).output == "new first second\nkept\n"
        await bench.close()
        await bench.trials.remove()
        assert not list(bench.workspace.root.glob("trial-*"))

    asyncio.run(scenario())
    assert harness.outcomes.count("ran") == 1


def test_an_edit_stays_on_the_copy_alone_and_each_trial_has_its_own_home(tmp_path):
    program("bwrap")
    BareRepository(tmp_path / "api.git", {"requirements.txt": "dep==1\n", "code": "old\n"})
    harness = SetupHarness(tmp_path, "mkdir -p ~/.local && cp requirements.txt ~/.local/dep")

    async def scenario():
        bench = await harness.bench("T-1")

        async def on(code, command="echo $(cat code added ~/.local/dep 2>/dev/null)"):
            result, words = await bench.try_on(code, command, 60)
            return result.output.strip(), "".join(re.findall("with what earlier|made anew", words))

        assert await on("copy", "echo tried >code; echo new >added") == ("", "")
        assert await on("base") == ("old dep==1", "")
        await bench.snapshot()
        await bench.close()
        assert await on("copy") == ("tried new dep==1", "with what earlier")
        await bench.run("echo dep==2 >requirements.txt", 60)
        assert (await bench.run("cat ~/.local/dep", 60)).output == "dep==2\n"
        assert await on("base", "cat ~/.local/dep; echo new >added") == ("dep==1", "")
        assert await on("base") == ("old dep==1", "made anew")
        await bench.close()
        bench = await harness.bench("T-1")  # the next turn
        assert await on("copy") == ("old dep==2", "made anew")
        assert await on("copy") == ("old dep==2", "")
        await bench.close()
        assert not list(bench.workspace.root.glob("trial-*"))

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("command", "stashes"),
    [
        ("make && git stash -u", True),
        ("echo 'a' # it's\n  if X=1 git -C web stash; then :; fi", True),
        ("(git stash)", True),
        ("bash -lc 'git stash'", True),
        ("cat <<EOF >f\ntext\nEOF\ngit stash", True),
        ("grep -c 'git stash' f", False),
        ('grep -E "a|git stash" f', False),
        ("echo git stash # ; git stash", False),
        ("cat <<'EOF' >f\ngit stash\nEOF", False),
    ],
)
def test_git_stash_is_explained_only_where_it_is_a_command(command, stashes):
    assert bool(explain(command, "", Scope.CHANGE, writable=True)) is stashes


def test_what_cannot_be_written_is_explained(tmp_path):
    harness = new_harness(tmp_path, "bubblewrap")
    expected = {
        "git stash": ".git is",
        "git checkout -b fix": ".git is",
        "git config a.b c": ".git is",
        "touch new": "The checkout is read-only until",
        "mkdir /workspace/cache": "The checkout is read-only until",
        "echo \"Error: ENOENT: no such file or directory, mkdir 'node_modules/.vite'\"": "The checkout is",
        "touch /usr/new": "Outside the checkout",
        "git stash list; git status; cat missing": "",
    }

    async def scenario():
        bench = await harness.bench("T-1")
        await bench.follow(await harness.checkout(), writable=False)
        for command, start in expected.items():
            said = explain(command, (await bench.run(command, 60)).output, Scope.CHANGE, writable=False)
            assert [each[: len(start)] for each in said] == ([start] if start else []), command
        assert (await bench.try_on("copy", "touch new", 60))[0].exit_code == 0
        await bench.close()

    asyncio.run(scenario())


def test_the_worker_is_told_which_of_the_repositorys_commands_failed_and_how(tmp_path):
    program("bwrap")
    files = {".devcontainer.json": '{"postCreateCommand": {"a": "cat absent.txt", "b": "touch made"}}'}
    BareRepository(tmp_path / "api.git", files)

    async def scenario():
        bench = await SetupHarness(tmp_path, None).bench("T-1")
        news = await bench.prepare()
        await bench.close()
        return news

    said, _, how = asyncio.run(scenario()).partition('<data what="how it failed">')
    assert "`cat absent.txt` failed" in said and "absent.txt: No such file" in how
