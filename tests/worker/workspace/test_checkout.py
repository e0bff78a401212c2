import asyncio
import os

import pytest

from signalbox.demo.remote import BareRepository
from tests.support.builders.values import checkout_of
from worker import files
from worker.files import FileRefused
from worker.workspace import checkout
from worker.workspace.checkout import Workspace


@pytest.fixture
def remote(tmp_path):
    start = {"a.txt": "one\ntwo\nthree\n", "src/b.txt": "b\n", ".gitignore": "*.log\n"}
    return BareRepository(tmp_path / "remote.git", start)


@pytest.fixture
def space(tmp_path, remote):
    space = Workspace(tmp_path / "space")
    asyncio.run(space.create(checkout_of(remote), None))
    return space


def edited(space):
    return asyncio.run(space.edits.paths(asyncio.run(space.edits.whole())))


def test_every_kind_of_edit_survives_a_snapshot(space, remote, tmp_path):
    (space.files / "a.txt").rename(space.files / "ünï çode\n.txt")
    (space.files / "tool").write_bytes(b"\0\xff\r\n")
    (space.files / "tool").chmod(0o755)
    (space.files / "src" / "b.txt").unlink()
    (space.files / "src" / "b.txt").mkdir()
    (space.files / "src" / "b.txt" / "inner").write_text("now a folder")
    (space.files / "link").symlink_to("tool")
    (space.files / "build.log").write_text("ignored")
    edits = asyncio.run(space.edits.whole())

    copy = Workspace(tmp_path / "copy")
    asyncio.run(copy.create(checkout_of(remote), edits))
    found = {str(path.relative_to(copy.files)) for path in copy.files.rglob("*") if not path.is_dir()}
    assert found == {".gitignore", "ünï çode\n.txt", "tool", "link", "src/b.txt/inner"}
    assert (copy.files / "link").read_bytes() == b"\0\xff\r\n"
    assert os.access(copy.files / "tool", os.X_OK)
    assert asyncio.run(copy.edits.whole()).tree == edits.tree


def test_a_snapshot_leaves_out_only_the_largest_edits(space):
    space.edits.max_bytes = 10
    os.utime(space.files / "a.txt", (0, 0))  # larger than the limit, and no edit
    (space.files / "src" / "b.txt").unlink()
    for name, size in (("small", 4), ("middling", 6), ("large", 7)):
        (space.files / name).write_bytes(b"x" * size)
    edits = asyncio.run(space.edits.fitting())
    assert (asyncio.run(space.edits.paths(edits)), edits.too_large) == (["middling", "small", "src/b.txt"], ("large",))


def test_a_snapshot_follows_no_link_and_waits_on_no_pipe(space, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "b.txt").write_text("a secret")
    (space.files / "src" / "b.txt").unlink()
    (space.files / "src").rmdir()
    (space.files / "src").symlink_to(tmp_path / "outside")
    (space.files / "a.txt").unlink()
    os.mkfifo(space.files / "a.txt")
    tree = asyncio.run(space.edits.whole()).tree
    listing = asyncio.run(space.git("ls-tree", "-r", "--format=%(objectmode) %(path)", tree))
    assert listing == "100644 .gitignore\n120000 src"


def test_a_nested_repository_is_refused_by_name(space):
    BareRepository(space.files / "vendor" / "lib" / ".git", {"x": "x"})
    with pytest.raises(FileRefused, match="vendor/lib/ is a git repository of its own"):
        asyncio.run(space.edits.whole(for_proposal=True))


def test_a_change_past_the_size_limit_is_refused_naming_its_largest_file(space):
    space.edits.max_bytes = 1_000
    (space.files / "big.bin").write_bytes(bytes(1_001))
    with pytest.raises(FileRefused, match=r"The largest is big\.bin"):
        asyncio.run(space.edits.whole())


def test_edits_are_carried_over_to_new_commits(space, remote):
    (space.files / "a.txt").write_text("ONE\ntwo\nthree\n")
    (space.files / "new.txt").write_text("new\n")
    remote.commit("main", {"a.txt": "one\ntwo\nTHREE\n", "theirs.txt": "x\n"}, "Theirs")
    assert asyncio.run(space.move_to(checkout_of(remote))) == []
    assert (space.files / "a.txt").read_text() == "ONE\ntwo\nTHREE\n"
    assert edited(space) == ["a.txt", "new.txt"]


@pytest.mark.parametrize("dying_at", ["read-tree", "cherry-pick", "-d"])
def test_a_move_that_is_cut_short_loses_no_edit(space, remote, monkeypatch, dying_at):
    (space.files / "new.txt").write_text("new\n")
    remote.commit("main", {"theirs.txt": "x\n"}, "Theirs")
    real = checkout.Git.raw

    async def dying(self, *args, **options):
        if dying_at in args:
            (space.git_dir / "index.lock").touch()
            raise InterruptedError
        return await real(self, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(checkout.Git, "raw", dying)
        with pytest.raises(InterruptedError):
            asyncio.run(space.move_to(checkout_of(remote)))
    asyncio.run(space.move_to(checkout_of(remote)))
    assert edited(space) == ["new.txt"]
    assert (space.files / "theirs.txt").exists()


@pytest.mark.parametrize(
    "path", ["../outside/secret", "{outside}/secret", "out/secret", "direct", ".git/config", "pipe", "src", "", "a\0b"]
)
def test_file_tools_stay_inside_the_workspace(space, path):
    outside = space.files.parent / "outside"
    outside.mkdir()
    (outside / "secret").write_text("untouched")
    (space.files / "out").symlink_to(outside)
    (space.files / "direct").symlink_to(outside / "secret")
    os.mkfifo(space.files / "pipe")
    with pytest.raises(FileRefused):
        files.read(space.files, path.format(outside=outside))
    with pytest.raises(FileRefused):
        files.write(space.files, path.format(outside=outside), b"changed")
    assert (outside / "secret").read_text() == "untouched"


def test_a_link_that_appears_after_the_path_was_checked_leads_nowhere(space, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("untouched")
    (space.files / "swapped").symlink_to(tmp_path)
    monkeypatch.setattr(files, "_parts", lambda root, path: ("swapped", "secret"))
    with pytest.raises(FileRefused):
        files.read(space.files, "swapped/secret")


def test_file_tools_follow_links_inside_and_take_the_sandboxs_paths(space):
    (space.files / "alias").symlink_to("src")
    assert files.read(space.files, "/workspace/alias/b.txt") == b"b\n"
