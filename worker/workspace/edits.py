"""What differs in a checkout from its commit, as a tree or a bundle. No sandbox may be open on it."""

import asyncio
import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryFile

from adapters.git import Git
from tickets.runs.snapshots import Edits
from worker.files import FileRefused
from worker.workspace import lfs_and_gitlinks
from worker.workspace.gitattributes import spare_unnormalised
from worker.workspace.new_files import NewFiles

# Git takes a file past this size for binary, and so compresses it.
COMPARE = ("-c", "core.bigFileThreshold=5m", "diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv")
_PROPOSAL = "refs/signalbox/proposal"


class EditReader:
    def __init__(self, git: Git, max_bytes: int) -> None:
        assert git.work_tree
        self.max_bytes = max_bytes
        self.new_files = NewFiles(git)
        self._git = git
        self._files = git.work_tree

    async def whole(self, *, for_proposal: bool = False) -> Edits:
        """Everything that differs from the checked-out commit. Raises FileRefused if it cannot travel."""
        tree = await self.tree(self.max_bytes, refuse_nested=for_proposal)
        if for_proposal:
            await lfs_and_gitlinks.refuse_damage(self._git, tree)
        return await self._bundled(tree)

    async def fitting(self) -> Edits:
        """For a snapshot. Its patch has no deletions, which would hold all that was deleted."""
        edits = await self._fitting()
        patch = edits.bundle and await self.patch(edits.base, edits.tree, self.max_bytes, "--diff-filter=d")
        return replace(edits, patch=patch) if patch and len(patch) <= self.max_bytes else edits

    async def _fitting(self) -> Edits:
        """Leaves out the largest files if need be, so that one of them does not cost a snapshot all the rest."""
        with suppress(FileRefused):
            return await self.whole()
        await self._git.refresh_index()
        present, removed = await self._changes()
        room, fitting = self.max_bytes, set()
        for path in sorted(present, key=lambda each: present[each]):
            if (room := room - present[path]) >= 0:
                fitting.add(path)
        edits = await self._bundled(await self._write_tree(removed=removed, added=fitting))
        return replace(edits, too_large=tuple(sorted(present.keys() - fitting)))

    async def paths(self, edits: Edits) -> list[str]:
        return await self._git.paths("diff-tree", "-r", "-z", "--name-only", edits.base, edits.tree)

    async def patch(self, start: str, tree: str, limit: int, *options: str) -> bytes:
        """Read only to just past `limit`."""
        with TemporaryFile(dir=self._git.git_dir) as file:
            await self._git.pipe(*COMPARE, "--patch", "--binary", *options, start, tree, source=b"", sink=file)
            file.seek(0)
            return await asyncio.to_thread(file.read, limit + 1)

    async def tree(self, max_bytes: int | None = None, *, refuse_nested: bool = False) -> str:
        """Not `git add`, which would run git inside any repository that was planted among the files."""
        present, removed = await self._changes(refuse_nested=refuse_nested)
        if max_bytes and sum(present.values()) > 10 * max_bytes:
            raise _too_large(present, max_bytes)  # before reading them; the exact test is below
        tree = await self._write_tree(removed=removed, added=present.keys())
        if max_bytes and sum(present.values()) > max_bytes:
            # A file whose date alone has changed is listed above, but is no part of the change.
            differing = await self._git.paths("diff-tree", "-r", "-z", "--name-only", "HEAD", tree)
            present = {path: present.get(path, 0) for path in differing}
            if sum(present.values()) > max_bytes:
                raise _too_large(present, max_bytes)
        return tree

    async def _bundled(self, tree: str) -> Edits:
        head = await self._git("rev-parse", "HEAD")
        if tree == await tree_of(self._git, head):
            return Edits(head, tree, None)
        await self._git("update-ref", _PROPOSAL, await commit_of(self._git, tree, head))
        return Edits(head, tree, await self._git.raw("bundle", "create", "--quiet", "-", _PROPOSAL, f"^{head}"))

    async def _changes(self, *, refuse_nested: bool = False) -> tuple[dict[str, int], set[str]]:
        """The files that may have changed, with their sizes, and those that are gone."""
        changed = await self._git.paths("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        classified = await self.new_files.classify(changed)
        changed, new = sorted({*changed} - {*classified.litter}), classified.taken
        if any(path.endswith(".gitattributes") for path in (*changed, *new)):
            await spare_unnormalised(self._git, check_out=False)
        if refuse_nested and (nested := [path for path in new if path.endswith("/")]):
            raise FileRefused(f"{nested[0]} is a git repository of its own. Remove it, or its .git folder.")
        sizes = {path: self._size(path) for path in (*changed, *new) if not path.endswith("/")}
        present = {path: size for path, size in sizes.items() if size is not None}
        return present, sizes.keys() - present.keys()

    async def _write_tree(self, *, removed: Collection[str], added: Collection[str]) -> str:
        index = self._git.git_dir / "snapshot-index"
        shutil.copy2(self._git.git_dir / "index", index)  # its date tells git which files to read again
        env = {"GIT_INDEX_FILE": str(index)}
        for flag, paths in (("--force-remove", removed), ("--add", added)):
            listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
            await self._git("update-index", flag, "--replace", "-z", "--stdin", stdin=listing, env=env)
        return await self._git("write-tree", env=env)

    def _size(self, path: str) -> int | None:
        """None unless it is a file or a link that is reached without following a link."""
        file = self._files / path
        try:
            status = file.lstat()
        except OSError:
            return None
        is_direct = file.parent.resolve() == (self._files.resolve() / path).parent
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return status.st_size if is_direct and is_file else None


async def tree_of(git: Git, name: str) -> str:
    return await git("rev-parse", f"{name}^{{tree}}")


async def commit_of(git: Git, tree: str, *parents: str) -> str:
    return await git("commit-tree", tree, *(arg for parent in parents for arg in ("-p", parent)), "-m", "your edits")


def _too_large(sizes: dict[str, int], limit: int) -> FileRefused:
    largest = max(sizes, key=lambda path: sizes[path])
    return FileRefused(
        f"The changed files hold {sum(sizes.values()):,} bytes, and the limit (workspaces.change_mb) is {limit:,}. "
        f"The largest is {largest}. Delete what does not belong, or list it in .gitignore."
    )
