import os

import pytest

from worker import files
from worker.workspace import scratch


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def restored(folder, packed):
    target = folder.with_name("restored")
    target.mkdir()
    scratch.unpack(target, packed.archive)
    return {path: (target / path).read_bytes() for path in files.listing(target, "")}


def test_names_bytes_and_executable_bits_survive(folder):
    written = {"out/report.md": b"# Report\n", os.fsdecode(b"caf\xe9\n.bin"): b"\0\xff", "run": b"", "a/.hidden": b"x"}
    for path, content in written.items():
        files.write(folder, path, content, executable=path == "run")
    packed = scratch.pack(folder, 1_000, None)
    assert (restored(folder, packed), packed.left_out) == (written, ())
    assert [path for path in written if os.access(folder.with_name("restored") / path, os.X_OK)] == ["run"]


def test_no_link_is_followed_and_no_pipe_is_waited_on(folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "key").write_text("secret")
    (folder / "to-folder").symlink_to(tmp_path / "outside")
    (folder / "to-file").symlink_to(tmp_path / "outside" / "key")
    os.mkfifo(folder / "pipe")
    (folder / "kept").write_text("kept")
    packed = scratch.pack(folder, 1_000, None)
    assert (restored(folder, packed), packed.left_out) == ({"kept": b"kept"}, ("pipe", "to-file", "to-folder"))


def test_caches_builds_and_the_largest_files_give_way(folder, monkeypatch):
    monkeypatch.setattr(scratch, "MAX_FILES", 3)
    sizes = {".cache/pip": 1, "out/small": 4, "out/middling": 6, "out/large": 7} | {f"go/{n}": 0 for n in range(4)}
    for path, size in sizes.items():
        files.write(folder, path, b"x" * size)
    (folder / "clone" / ".git").mkdir(parents=True)
    packed = scratch.pack(folder, 10, None)
    assert set(restored(folder, packed)) == {"out/small", "out/middling"}
    assert packed.left_out == ("clone/.git", "go/", "out/large")


def test_an_unchanged_folder_is_not_packed_again(folder):
    files.write(folder, "draft", b"one")
    first = scratch.pack(folder, 1_000, None)
    assert scratch.pack(folder, 1_000, first.digest).archive is None
    files.write(folder, "draft", b"three")
    assert restored(folder, scratch.pack(folder, 1_000, first.digest)) == {"draft": b"three"}
