"""What survives from a workspace to its pull request, and what is refused on the way."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from router.git.commits import trial_merge
from router.git.mirror import Mirror, Remote
from signalbox.demo.remote import BareRepository, run_git
from signalbox.demo.script import calls
from tests.support.builders.values import checkout_of
from tests.support.rig.world import FIX, PROPOSE, SILENCE, rule
from worker.files import FileRefused
from worker.workspace.checkout import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 90000\n"
LFS = {"art/.gitattributes": "*.psd filter=lfs diff=lfs merge=lfs -text\n", "art/logo.psd": POINTER, "plain.txt": "x"}


def add_submodule(remote, commit="1" * 40):
    with remote.checkout(remote.head("main")) as folder:
        run_git(Path(folder), "update-index", "--add", "--cacheinfo", f"160000,{commit},vendor/lib")
        remote._push(Path(folder), "main", "Pin a library")


def test_every_kind_of_file_survives_and_is_named_to_approvers(sandboxed):
    world, remote = sandboxed, sandboxed.remote
    remote.commit("main", {"old name.txt": "one\ntwo\n", "gone.txt": "bye\n", "dos.txt": "a\r\n"}, "More files")
    world.start(rules=[rule(gates=["change"])])
    edits = (
        r"printf '\211PNG\0\377\376\1\2' > logo.png; mkdir 文書; mv 'old name.txt' '文書/größe ü.txt'; rm gone.txt; "
        r"chmod +x greet.sh; ln -s greet.sh hello; printf 'b\r\n' >> dos.txt; printf x > $(printf 'caf\351')"
    )
    world.model.will(calls("shell", command=edits), PROPOSE, SILENCE)
    world.request()
    shown = world.github.posts()[-1]
    for line in (
        "Binary files /dev/null and b/logo.png differ",
        "rename to 文書/größe ü.txt",
        "delete mode 100644 gone.txt",
        "mode change 100644 => 100755 greet.sh",
        "create mode 120000 hello",
    ):
        assert line in shown
    world.approve()

    def pushed(*args):
        return subprocess.run(["git", *args], cwd=remote.path, capture_output=True, check=True).stdout

    head = world.github.pull(2)["head"]["sha"]
    entries = (line.split(b"\t") for line in pushed("ls-tree", "-r", "-z", head).split(b"\0")[:-1])
    files = {path: (fields[:6], pushed("cat-file", "blob", fields[-40:])) for fields, path in entries}
    assert {path: file for path, file in files.items() if path not in (b"AGENTS.md", b"test.sh")} == {
        b"logo.png": (b"100644", b"\x89PNG\0\xff\xfe\1\2"),
        "文書/größe ü.txt".encode(): (b"100644", b"one\ntwo\n"),
        b"greet.sh": (b"100755", b'echo "Helo, $1!"\n'),
        b"hello": (b"120000", b"greet.sh"),
        b"dos.txt": (b"100644", b"a\r\nb\r\n"),
        b"caf\xe9": (b"100644", b"x"),
    }


def test_the_model_is_told_of_submodules_and_lfs_and_other_work_goes_through(world):
    world.remote.commit("main", LFS, "Add art")
    add_submodule(world.remote)
    world.start(rules=[rule(gates=[])], workspaces={"change_mb": 1})
    world.model.will(
        *(calls("shell", command="head -c 1000001 /dev/zero > art/new.psd"), PROPOSE),
        *(calls("shell", command="echo small > art/new.psd"), PROPOSE),
        *(calls("shell", command="rm art/new.psd"), FIX, PROPOSE, SILENCE),
    )
    world.request()
    [told] = world.model.said_to("system")
    assert "cannot be changed. vendor/lib: The base" in told and "only the pointers: art/logo.psd." in told
    assert "(workspaces.change_mb) is 1,000,000. The largest is art/new.psd" in world.model.results[1]
    assert "art/new.psd must be stored in Git LFS" in world.model.results[3]
    assert world.remote.git("diff", "--name-only", "main", world.branches[0]) == "greet.sh"


def test_a_repository_past_the_limit_is_refused_before_any_fetch(world):
    world.github.repository["size"] = 120_000
    world.start(workspaces={"repo_mb": 100}).request()
    assert world.state()[0] == "failed" and world.model.calls_made == 0
    assert "acme/api as 123 MB, and the limit is 100 MB" in world.github.posts()[0]
    assert not list((world.folder / ".signalbox" / "mirrors").glob("*/refs/known/*"))


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    remote = BareRepository(tmp_path_factory.mktemp("remote") / "art.git", LFS)
    add_submodule(remote)
    return remote


def propose(remote, folder, command):
    space = Workspace(folder / "space")
    asyncio.run(space.create(checkout_of(remote), None))
    subprocess.run(["sh", "-ec", command], cwd=space.files, check=True)
    return asyncio.run(space.edits.paths(asyncio.run(space.edits.whole(for_proposal=True))))


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("echo patch > vendor/lib/file", "vendor/lib is a submodule"),
        ("rm -r vendor", "vendor/lib is a submodule"),
        ("rmdir vendor/lib; echo x > vendor/lib", "vendor/lib is a submodule"),
        ("echo raw > art/logo.psd", "art/logo.psd must be stored in Git LFS"),
        ("sed -i s/aaaa/bbbb/ art/logo.psd", "art/logo.psd must be stored in Git LFS"),
        ("mv plain.txt art/plain.psd", "art/plain.psd must be stored in Git LFS"),
        ("echo '*.bin filter=lfs' > .gitattributes; echo raw > ü.bin", "ü.bin must be stored in Git LFS"),
        ("mv art/logo.psd .", "logo.psd is a Git LFS pointer where"),
    ],
)
def test_damage_is_refused_by_name(remote, tmp_path, command, problem):
    with pytest.raises(FileRefused, match=problem):
        propose(remote, tmp_path, command)


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("mv art/logo.psd art/mark.psd", ["art/logo.psd", "art/mark.psd"]),
        ("rm art/logo.psd; echo raw > untracked.psd", ["art/logo.psd", "untracked.psd"]),
    ],
)
def test_a_pointer_can_be_moved_or_deleted(remote, tmp_path, command, paths):
    assert propose(remote, tmp_path, command) == paths


def test_a_merge_inherits_a_moved_submodule_and_may_take_either_pointer(tmp_path):
    remote = BareRepository(tmp_path / "art.git", LFS)
    ours = remote.commit("work", {"art/logo.psd": POINTER.replace("aaaa", "bbbb")}, "Ours")
    theirs = POINTER.replace("aaaa", "cccc")
    remote.commit("main", {"art/logo.psd": theirs}, "Theirs")
    add_submodule(remote, "2" * 40)
    mirror = Mirror(remote.path, Remote(str(remote.path)), asyncio.Lock())
    merge = asyncio.run(trial_merge(mirror, ours, remote.head("main")))
    space = Workspace(tmp_path / "space")
    asyncio.run(space.create(checkout_of(remote).model_copy(update={"commit": merge.commit}), None))
    (space.files / "art" / "logo.psd").write_text(theirs)
    assert asyncio.run(space.edits.whole(for_proposal=True)).tree == remote.git("rev-parse", "main^{tree}")
