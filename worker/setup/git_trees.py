"""Reading a git tree, and making one that takes some of its files from another."""

import os
from collections.abc import Collection, Mapping

from adapters.git import Git
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker.setup.detection.files import Files
from worker.workspace.edits import commit_of

MAX_FILE_BYTES = 20_000_000
"""Recipes: one file that detection reads."""
_MAX_TOTAL_BYTES = 100_000_000
_MIXED = "refs/signalbox/mixed"

Blobs = Mapping[str, str]  # each file's mode, kind and id, by its path


async def blobs_of(git: Git, tree: str) -> dict[str, str]:
    entries = (line.partition("\t") for line in await git.paths("ls-tree", "-r", "-z", tree))
    return {path: blob for blob, _, path in entries}


def differing(old: Blobs, new: Blobs) -> list[str]:
    return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))


async def read_files(git: Git, tree: str, blobs: Blobs, paths: Collection[str]) -> Files:
    """With the content of `paths`, those nearest the top first. A link within the tree is followed."""
    ids = {path: blobs[path].split()[2] for path in paths if path in blobs and "\n" not in path}
    contents: dict[str, bytes] = {}
    files, room = Files(blobs.keys(), contents), _MAX_TOTAL_BYTES
    names = {path: f"{tree}:{path}" if blobs[path].startswith("120000") else ids[path] for path in ids}
    wanted = []
    for path, (kind, size, _) in sorted((await _objects(git, names, "--batch-check")).items(), key=_depth):
        if kind == b"blob" and size <= min(room, MAX_FILE_BYTES):
            wanted.append(path)
            room -= size
        elif kind == b"blob":
            files.complain(path, f"it holds {size:,} bytes, and the limit is {min(room, MAX_FILE_BYTES):,}")
    found = await _objects(git, {path: names[path] for path in wanted}, "--batch")
    contents.update({path: content for path, (_, _, content) in found.items()})
    return files


def _depth(entry: tuple[str, object]) -> int:
    return entry[0].count("/")


async def _objects(git: Git, names: Mapping[str, str], how: str) -> dict[str, tuple[bytes, int, bytes]]:
    """The kind, size and content of each that exists."""
    if not names:
        return {}
    query = b"".join(os.fsencode(name) + b"\n" for name in names.values())
    answer = await git.raw("cat-file", f"{how}=%(objecttype) %(objectsize)", "--follow-symlinks", stdin=query)
    found, start = {}, 0
    for path in names:
        end = answer.index(b"\n", start)
        kind, _, size = answer[start:end].rpartition(b" ")
        start = end + 1
        if size.isdigit():
            has_body = how == "--batch" or kind not in (b"blob", b"tree")  # a broken link's target always follows
            found[path] = (kind, int(size), answer[start : start + int(size)] if has_body else b"")
            start += int(size) + 1 if has_body else 0
    return found


async def mixed(git: Git, base: str, blobs: Blobs, paths: Collection[str]) -> Edits:
    """The commit `base`, with `paths` as `blobs` has them."""
    index = git.git_dir / "mixed-index"
    env, absent = {"GIT_INDEX_FILE": str(index)}, f"0 {'0' * len(base)}"
    entries = b"".join(os.fsencode(f"{blobs.get(path, absent)}\t{path}\0") for path in paths)
    index.with_suffix(".lock").unlink(missing_ok=True)  # from a crash
    await git("read-tree", base, env=env)
    await git("update-index", "--replace", "-z", "--index-info", stdin=entries, env=env)
    tree = await git("write-tree", env=env)
    await git("update-ref", _MIXED, await commit_of(git, tree, base))
    return Edits(base, tree, await git.raw("bundle", "create", "--quiet", "-", _MIXED, f"^{base}"))


def at_base(checkout: Checkout, commit: str) -> Checkout:
    """A commit of the base branch, with nothing of the ticket's or of a pull request's."""
    moved = {"commit": commit, "parent": commit, "instructions": commit, "merges": None, "published": None}
    return checkout.model_copy(update=moved)
