"""The submodules that a workspace has checked out. No sandbox may be open on it.

Each has a git directory inside the workspace's own, which only the host writes. Host git is always given that path,
so it reads no settings from a submodule's folder.
"""

import asyncio
import hashlib
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from adapters.git import ALL_TAGS, Git
from tickets.models.records import Checkout
from worker import files
from worker.files import is_folder, remove_tree, write_atomically
from worker.workspace.gitattributes import spare_unnormalised

_RECORD = "submodules.json"

# Makes a git directory at the second path with all that the mirror at the first holds, or else an empty one.
Clone = Callable[[str, Path], Awaitable[bool]]


class Submodules:
    def __init__(self, git: Git) -> None:
        assert git.work_tree
        self._git = git
        self._files = git.work_tree
        self._record = git.git_dir / _RECORD

    @property
    def present(self) -> dict[str, str]:
        """Each one's commit by its path, outer ones first. The commit is empty while it is half made."""
        return dict(sorted(json.loads(self._record.read_text()).items())) if self._record.exists() else {}

    async def remove_outdated(self, checkout: Checkout) -> None:
        """Before the files move to `checkout`, or the content of a submodule that it lacks would pass for edits."""
        for path, commit in self.present.items():
            if path in self.present and commit != await self._pin(checkout, checkout.commit, path):
                await self._remove(path)

    async def fill(self, checkout: Checkout, head: str, reach: Callable[[], Awaitable[Checkout]], clone: Clone) -> None:
        """Checks out those that `head` pins and that are not there yet. `reach` gives mirrors on this disk."""
        mirrors: dict[str, str] = {}
        for path in sorted(each.path for each in checkout.submodules):
            if self.present.get(path) or not (commit := await self._pin(checkout, head, path)):
                continue
            if not self._has_folder(path):  # the worker has removed it, and is told so when it proposes
                continue
            mirrors = mirrors or {each.path: each.mirror for each in (await reach()).submodules}
            await self._remove(path)
            self._write({**self.present, path: ""})
            git = self.git_of(path)
            git.git_dir.parent.mkdir(exist_ok=True)
            if not (await clone(mirrors[path], git.git_dir) and await git.resolve(commit)):
                await git("fetch", "--quiet", "--no-tags", "--update-shallow", mirrors[path], commit, *ALL_TAGS)
            await git("update-ref", "--no-deref", "HEAD", commit)
            await self._restore(path)
            await self._register(path)
            self._write({**self.present, path: commit})

    async def undo_edits(self) -> list[str]:
        """Returns the submodules whose own files had been changed. New files in them are left as litter."""
        undone = []
        for path in filter(self._has_folder, self.present):
            git = self.git_of(path)
            await git.refresh_index()
            if await git("diff-files", "--name-only", "--ignore-submodules=all"):
                await self._restore(path)
                undone.append(path)
        return undone

    async def tracked(self) -> list[str]:
        """Reads only git directories, so a sandbox may be open."""
        return [
            f"{path}/{each}"
            for path, commit in self.present.items()
            for each in await Git(self.git_of(path).git_dir).paths("ls-tree", "-r", "-z", "--name-only", commit)
        ]

    async def untracked(self) -> list[str]:
        return [
            f"{path}/{each}"
            for path in filter(self._has_folder, self.present)
            for each in await self.git_of(path).paths("ls-files", "-z", "--others", "--directory")
        ]

    def git_of(self, path: str) -> Git:
        name = hashlib.sha256(path.encode()).hexdigest()[:16]
        return Git(self._git.git_dir / "modules" / name, self._files / path, self._git.time_limit)

    async def _pin(self, checkout: Checkout, head: str, path: str) -> str | None:
        """None unless the router has fetched the commit that `head` pins there."""
        git, commit, inner = self._holder(path, head)
        fetched = [pin for each in checkout.submodules if each.path == path for pin in each.commits]
        if not (fetched and commit):
            return None
        pin = (await git.gitlinks(commit, inner)).get(inner)
        return pin if pin in fetched else None

    def _holder(self, path: str, head: str) -> tuple[Git, str, str]:
        """The repository that has the submodule in its tree, that repository's commit, and the path there."""
        present = self.present
        if outer := max((each for each in present if path.startswith(f"{each}/")), default=None):
            return self.git_of(outer), present[outer], path.removeprefix(f"{outer}/")
        return self._git, head, path

    async def _restore(self, path: str) -> None:
        git, folder = self.git_of(path), self._files / path
        await git("read-tree", "--reset", "-u", "HEAD")
        await spare_unnormalised(git, check_out=True)
        # For git in the sandbox, where the workspace's git directory is `.git`.
        target = os.path.relpath(self._files / ".git" / "modules" / git.git_dir.name, folder)
        files.remove(folder / ".git")
        (folder / ".git").write_text(f"gitdir: {target}\n")

    async def _register(self, path: str) -> None:
        """As `git submodule init` would, so that a build which runs that finds nothing to write."""
        holder, commit, inner = self._holder(path, "HEAD")
        plain = Git(holder.git_dir)
        blob = f"--blob={commit}:.gitmodules"
        query = ("config", "--no-includes", blob, "-z", "--name-only", "--fixed-value", "--get-regexp", r"\.path$")
        if await plain.succeeds(*query, inner):
            section = (await plain.paths(*query, inner))[0].removesuffix(".path")
            if section.startswith("submodule."):
                # The worker can edit .gitmodules, which could otherwise send host git to look inside the folder.
                for key, value in (("url", "."), ("active", "true"), ("ignore", "dirty")):
                    await plain("config", f"{section}.{key}", value)

    async def _remove(self, path: str) -> None:
        """Leaves an empty folder. The record goes last, so that a crash is made good by doing it again."""
        inside = [each for each in self.present if f"{each}/".startswith(f"{path}/")]
        self._write(self.present | dict.fromkeys(inside, ""))
        if self._has_folder(path):
            await asyncio.to_thread(remove_tree, self._files / path)
            (self._files / path).mkdir()
        for each in inside:
            await asyncio.to_thread(remove_tree, self.git_of(each).git_dir)
        self._write({each: commit for each, commit in self.present.items() if each not in inside})

    def _has_folder(self, path: str) -> bool:
        folder = files.below(self._files, path)
        return folder is not None and is_folder(folder)

    def _write(self, present: dict[str, str]) -> None:
        write_atomically(self._record, json.dumps(present))
