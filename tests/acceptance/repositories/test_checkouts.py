"""A checkout has what a developer's has: tags, and the submodules that its ticket may read."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from router.git.mirror import Mirrors
from router.github.submodules import repo_named
from signalbox.checkouts import checkout_of
from signalbox.config.model import Config
from signalbox.demo.remote import BareRepository, run_git
from signalbox.demo.script import calls, says
from tests.acceptance.delivery.test_github_app import mints
from tests.acceptance.repositories.test_transfers import apart
from tests.support.builders.values import checkout_of as head_of
from tests.support.fakes.github.keys import become_app
from tests.support.rig.parts import program
from tests.support.rig.world import FIX, PROPOSE, SILENCE, rule
from tickets.models.records import Published
from worker.files import FileRefused
from worker.workspace import lfs_and_gitlinks
from worker.workspace.checkout import Workspace
from worker.workspace.copies import Copy
from worker.workspace.search.run import search

pytestmark = pytest.mark.with_slack

__all__ = ["apart"]


def pin(remote, branch="main", **submodules):
    """Each folder's URL and commit."""
    with remote.checkout(remote.head("main")) as name:
        folder = Path(name)
        for path, (url, commit) in submodules.items():
            run_git(folder, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
            for key, value in (("path", path), ("url", url)):
                run_git(folder, "config", "--file=.gitmodules", f"submodule.{path}.{key}", value)
        run_git(folder, "add", ".gitmodules")
        return remote._push(folder, branch, "Pin submodules")


def shell(space, command):
    """As with no sandbox, and as a tool that ignores $GIT_DIR."""
    space.prepare_mount_point()
    return subprocess.run(["sh", "-ec", command], cwd=space.files, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("url", "repo"),
    [
        ("../lib.git", "acme/lib"),
        ("../../Other/lib/", "other/lib"),
        ("https://token@GitHub.com/acme/lib.git", "acme/lib"),
        ("git@github.com:acme/lib.git", "acme/lib"),
        ("ssh://git@ssh.github.com:443/acme/lib", "acme/lib"),
        *((url, None) for url in ("./lib", "../../../acme/lib", "/acme/lib", "ext::sh acme/lib", "https://[", "")),
        *((f"https://{rest}", None) for rest in ("github.com.example/a/b", "github.com/a/b/c", "github.com/a/..")),
    ],
)
def test_only_a_url_on_the_same_github_names_a_repository(url, repo):
    assert repo_named(url, "acme/api", ["https://github.com"]) == repo


def test_tags_follow_the_remote_and_odd_ones_do_no_harm(tmp_path):
    remote = BareRepository(tmp_path / "api.git", {"a": "a\n"})
    first = remote.head("main")
    (remote.path / "packed-refs").write_text("".join(f"{first} refs/tags/build-{n}\n" for n in range(3_000)))
    for tag in (("-am", "One", "v1"), ("key", "main:a"), ("old",), ("refs/signalbox/carrying",)):
        remote.git("tag", *tag)
    space = Workspace(tmp_path / "space")

    async def fetch():
        mirror = await Mirrors(tmp_path / "mirrors", None).of(str(remote.path))
        return await mirror.checkout(await mirror.fetch("refs/heads/main"), "main")

    asyncio.run(space.create(asyncio.run(fetch()), None))
    assert shell(space, "git describe; git tag | wc -l; echo edit >a; git status --short") == "v1\n3003\n M a\n"
    remote.commit("main", {"b": "b\n"}, "More")
    asyncio.run(space.move_to(asyncio.run(fetch())))
    for tag in (("-d", "old"), ("old/new",), ("-fam", "Moved", "v1")):
        remote.git("tag", *tag)
    assert asyncio.run(space.move_to(asyncio.run(fetch()))) is None
    assert shell(space, "git describe --dirty; git tag -l 'old*'") == "v1-dirty\nold/new\n"


def test_a_change_that_is_made_again_after_its_branch_was_deleted_is_carried_over(tmp_path):
    remote, space = BareRepository(tmp_path / "api.git", {"a": "a\n"}), Workspace(tmp_path / "space")
    start, pushed = head_of(remote), remote.commit("work", {"a": "fixed\n"}, "Fix")
    asyncio.run(space.create(start, None))
    published = Published(base=start.commit, tree=remote.git("rev-parse", "work^{tree}"))
    for commit in (pushed, start.commit, remote.commit("main", {"b": "b\n"}, "More")):
        shell(space, "echo fixed >a")
        asyncio.run(space.move_to(start.model_copy(update={"commit": commit, "published": published})))
    assert shell(space, "cat a b") == "fixed\nb\n"


def test_local_submodules_follow_their_pins_and_never_enter_a_change(tmp_path):
    inner, lib, top = (BareRepository(tmp_path / f"{name}.git", {name: "1\n"}) for name in ("inner", "lib", "top"))
    pin(lib, deep=("../inner.git", inner.head("main")))
    pin(top, lib=("../lib.git", lib.head("main")), unused=("../inner.git", inner.head("main")))
    run_git(tmp_path, "clone", "--quiet", str(top.path), "own")
    own, space, config = tmp_path / "own", Workspace(tmp_path / "space"), Config(data_dir=tmp_path / "data")
    run_git(own, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive", "lib")

    def follow():
        asyncio.run(space.move_to(asyncio.run(checkout_of(config, str(own)))))

    def proposed():
        return asyncio.run(space.edits.paths(asyncio.run(space.edits.whole(for_proposal=True))))

    first = asyncio.run(checkout_of(config, str(own)))
    asyncio.run(space.create(first, None))
    assert shell(space, "git submodule update --init --recursive lib; cat lib/deep/inner; git status -s") == "1\n"
    assert asyncio.run(search(space, "^1", "lib")) == "lib/deep/inner\n1: 1\n\nlib/lib\n1: 1"
    asyncio.run((copy := Copy(space, 1)).make([]))
    assert shell(copy.workspace, "git -C lib/deep log --format=%s") == "Start the project\n"
    told = asyncio.run(lfs_and_gitlinks.describe(space.git, first.commit))
    assert "checked out, and cannot be changed: lib, lib/deep." in told and "unused: It is not initialised" in told

    shell(space, "echo 2 >top; echo 2 >lib/deep/inner; touch lib/litter")
    assert asyncio.run(space.untracked()) == ["lib/litter"]
    with pytest.raises(FileRefused, match="submodule lib/deep had been changed"):
        proposed()
    assert (proposed(), shell(space, "cat lib/deep/inner")) == (["top"], "1\n")

    ran = tmp_path / "ran"
    shell(space, f"cd lib; rm .git; git init -q; git config core.fsmonitor 'touch {ran}'; cd ..")
    shell(space, "git config -f .gitmodules submodule.lib.ignore none")
    assert proposed() == [".gitmodules", "top"]
    run_git(own, "commit", "--allow-empty", "-m", "Nothing")
    (own / "lib" / "lib").write_text("3\n")
    for folder in (own / "lib", own):
        run_git(folder, "commit", "-am", "Move on")
    follow()
    assert shell(space, "git checkout .gitmodules; cat lib/lib lib/deep/inner") == "3\n1\n"
    run_git(own, "rm", "lib")
    run_git(own, "commit", "-m", "Do without")
    follow()
    assert proposed() == ["top"] and not ran.exists()


@pytest.mark.slow
@pytest.mark.one_process
def test_a_distant_host_gets_tags_and_the_submodules_that_everyone_may_read(apart):
    program("bwrap")
    world = apart
    world.github.repository["private"] = True
    public = world.add_repo("other/open", {"f": "open\n"}).remote
    listed, unlisted = (world.add_repo(f"acme/{name}", {"f": f"{name}\n"}, private=True) for name in ("lib", "pay"))
    del listed.permissions["reviewer"]
    pin(listed.remote, deep=("../../other/open", public.head("main")))
    pin(
        world.remote,
        lib=("../lib.git", listed.remote.head("main")),
        open=("git@127.0.0.1:other/open.git", public.head("main")),
        pay=("../pay.git", unlisted.remote.head("main")),
    )
    public.commit("main", {"f": "newer\n"}, "Not pinned")
    for remote in (world.remote, listed.remote):
        remote.git("tag", "-am", "One", "v1")
    world.start(worker={"sandbox": "bubblewrap"}, rules=[rule(gates=[], read_repos=["acme/lib"])])
    look = "git submodule update --init lib; git describe; git -C lib describe; cat */f */*/f; touch open/litter"
    world.model.will(calls("shell", command=look), FIX, PROPOSE, SILENCE)
    world.request()
    assert world.model.results[0] == "v1\nv1\nlib\nopen\nopen\n[exit code 0]"
    assert "pay: acme/pay is not a public repository" in world.model.said_to("system")[0]
    assert world.remote.git("diff", "--name-only", "main", world.branches[0]) == "greet.sh"

    world.model.will(calls("shell", command="cat */f; ls -A lib; ls .git/modules | wc -l"), says("No."))
    world.say("@signalbox print lib/f", "reviewer")
    assert world.model.results[-1] == "open\n1\n[exit code 0]"
    assert "reviewer is not known to be allowed to read acme/lib" in world.model.said_to("system")[-1]


@pytest.mark.slow
def test_a_fork_chooses_no_repository_and_a_public_thread_gets_no_private_one(world, monkeypatch):
    become_app(world, monkeypatch)
    lib, rival = (world.add_repo(name, {"f": f"{name}\n"}).remote for name in ("acme/lib", "rival/lib"))
    secret = world.add_repo("acme/secret", {"f": "secret\n"}, private=True).remote
    pin(world.remote, lib=("../lib", lib.head("main")), secret=("../secret", secret.head("main")))
    theirs = ("../../rival/lib", rival.head("main"))
    bumped = pin(lib, "next", deep=theirs)
    head = pin(world.remote, "theirs", lib=("../../rival/lib", bumped), extra=theirs)
    world.start(rules=[rule(read_repos=["*/*"])])
    number = world.github.open_pull("maintainer", "From my fork", {"theirs.txt": "x\n"}, from_fork=True)
    world.remote.git("update-ref", f"refs/pull/{number}/head", head)
    world.model.will(calls("shell", command="find . -name f | xargs cat; cat lib/.gitmodules | wc -l"), SILENCE)
    world.say("@signalbox test this", number=number)
    assert world.model.results == ["acme/lib\n3\n[exit code 0]"]
    assert "secret: This thread is public" in world.model.said_to("system")[0]
    mirrors = (world.folder / ".signalbox" / "mirrors").glob("*.git")
    assert sorted(path.name.partition("-")[0] for path in mirrors) == ["api", "lib"]
    assert mints(world) == 1  # the App need not be installed on a public one
