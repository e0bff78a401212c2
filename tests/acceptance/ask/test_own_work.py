"""`ask` beside a person who goes on working in the same checkout."""

import asyncio
import os
import pty
import re
import subprocess
import sys
from functools import partial

import pytest

from router.git.mirror import Mirrors
from router.jobs import local
from signalbox.ask.uncommitted import WorkingTree
from signalbox.cli import main
from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from signalbox.errors import Problem
from tests.acceptance.ask.test_ask import project
from tests.support.rig.processes import Fork, run_signalbox
from tests.support.rig.world import FIX, PLAN, PROPOSE

__all__ = ["project"]


def sh(folder, command):
    names = {f"GIT_{role}_{field}": "me" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    run = subprocess.run(["sh", "-ec", command], cwd=folder, env=os.environ | names, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


def test_the_working_tree_is_committed_as_its_owner_would_and_nothing_of_theirs_changes(tmp_path, monkeypatch):
    (tmp_path / "ignore").write_text("ignored\n")
    (tmp_path / "config").write_text(f"[core]\nexcludesFile = {tmp_path / 'ignore'}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    own = tmp_path / "own"
    sh(tmp_path, "git init -q own; cd own; touch staged edited gone unlisted swap; git add .; git commit -m One")
    sh(own, "echo 1 >staged; git add staged; echo 2 >>staged; echo 3 >edited; rm gone swap; git rm --cached unlisted")
    sh(own, "mkdir swap; touch swap/in ignored .env.local 'new *'; git init -q nested")
    state = "cksum .git/index; git --no-optional-locks status --short; git for-each-ref; ls .git"
    before, tree = sh(own, state), WorkingTree.read(own)
    commit = tree.commit(100)
    assert sh(own, f"git diff --name-status --no-renames HEAD {commit}; git show {commit}:staged").split("\n") == [
        *("M\tedited", "D\tgone", "A\tnew *", "M\tstaged", "D\tswap", "A\tswap/in", "1", "2")
    ]
    assert (sh(own, state), tree.commit(100)) == (before, commit) and tree.left_out == [".env.local"]
    (own / "dump").write_bytes(bytes(101))
    with pytest.raises(Problem, match=r"\(workspaces.change_mb\) is 100\. The largest is dump"):
        WorkingTree.read(own).commit(100)


@pytest.mark.parametrize(
    ("since", "unmerged", "conflicts"),
    [
        ("git merge theirs; echo later >a; git commit -am Later", "", ()),
        ("git merge --squash theirs; git commit -m Squashed", "", ()),
        ("git merge theirs^; echo later >a; git commit -am Later", "b", ()),
        ("echo amended >c; git commit --amend -am Amended", "a\nb", ()),
        ("echo rival >a; git commit -am Rival", "a\nb", ("a",)),
    ],
)
def test_only_what_is_unmerged_is_taken_along(tmp_path, since, unmerged, conflicts):
    own = tmp_path / "own"
    base = sh(tmp_path, "git init -q own; cd own; touch a b c; git add .; git commit -qm One; git rev-parse HEAD")
    sh(own, "git checkout -b theirs; for f in a b; do echo x >$f; git commit -am $f; done; git checkout -")
    sh(own, since)

    async def replay():
        mirror = await Mirrors(tmp_path / "mirrors", None).of(str(own))
        start, tip = await local.starting_point(mirror, str(own)), await mirror.fetch("refs/heads/theirs")
        checkout = await local.replayed(mirror, start, base, tip)
        assert checkout.parent == checkout.instructions == sh(own, "git rev-parse HEAD")
        return await mirror.git("diff", "--name-only", checkout.parent, checkout.commit), checkout.conflicts

    assert asyncio.run(replay()) == (unmerged, conflicts)


@pytest.mark.slow
def test_a_ticket_follows_uncommitted_and_committed_work_and_its_change_can_be_taken(world, project):
    def ask(*args, typed=""):
        return run_signalbox("ask", *args, "--sandbox", "none", cwd=project, typed=typed).stdout

    def take(output):
        sh(project.parent if "-C" in output else project, re.findall(r"To take it: `(.*)`", output)[-1])

    sh(project, "echo '# mine' >>greet.sh; echo 1 >notes")
    world.model.will(PLAN, FIX, PROPOSE)
    waiting = ask("Fix it", "--uncommitted", typed="y\n")
    assert "1 changed file and 1 untracked file (notes)" in waiting and "+# mine" not in waiting

    sh(project, "echo 2 >notes")
    world.model.will(calls("shell", command="cat notes; git status --short"), PROPOSE, says("Fixed."))
    fixed = ask("--ticket", "T-1", typed="y\n")
    assert "2\n M greet.sh\n[exit code 0]" in world.model.results
    take(fixed)
    assert sh(project, "cat greet.sh; git status --short") == 'echo "Hello, $1!"\n# mine\n M greet.sh\n?? notes'

    sh(project, "sed -i s/Hello/Helo/ greet.sh; echo 3 >notes; git add .; git commit -m Mine; touch stray")
    world.model.will(PLAN, calls("shell", command="cat greet.sh >>notes"), PROPOSE, says("Noted."))
    take(ask("--ticket", "T-1", "Note it", "--no-uncommitted", typed="y\ny\n"))
    assert sh(project, "cat notes; git log --format=%s -2") == '3\necho "Hello, $1!"\n# mine\nFix the greeting\nMine'
    assert run_git(project, "diff", "--name-only", "HEAD^", "HEAD") == "greet.sh\nnotes"

    world.model.will(calls("shell", command="git rev-parse HEAD; git status --short"), says("Merged."))
    assert "--uncommitted adds them" in ask("--ticket", "T-1", "Is it merged?")
    assert world.model.results[-1] == f"{run_git(project, 'rev-parse', 'HEAD')}\n[exit code 0]"


def run_on_terminal(name):
    terminal = os.open(name, os.O_RDWR | os.O_NOCTTY)
    for stream in (0, 1):
        os.dup2(terminal, stream)
    sys.stdin = os.fdopen(0)
    main()


@pytest.mark.slow
def test_on_a_terminal_it_offers_the_working_tree(world, project, cleanup):
    (project / "notes").write_text("mine\n")
    world.model.will(calls("read_file", path="notes"), says("Read."))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    errors = world.folder / "errors.log"
    process = Fork(["ask", "Read"], project, os.environ, errors, partial(run_on_terminal, os.ttyname(terminal)))
    cleanup.callback(process.kill)
    assert process.wait(150) == 0, errors.read_text()
    shown = os.read(keyboard, 4096)
    for each in (keyboard, terminal):
        os.close(each)
    assert b"Start from your working tree" in shown and world.model.results == ["1\tmine\n"]
