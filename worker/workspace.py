"""A ticket's checkout. The sandbox writes `files`; the git directory lies beside it and belongs to the host.

Call these methods only while no sandbox is open on the workspace.
"""

import asyncio
import os
import shutil
import stat
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from adapters.git import Git, GitError, git_in
from adapters.text import head_and_tail
from tickets.records import Checkout
from tickets.snapshots import Edits
from tickets.workspace_settings import MB, WorkspaceSettings
from worker import placeholders
from worker.building.installed import Installed
from worker.files import FileRefused, remove_tree
from worker.sandbox.base import REPOS, SCRATCH

MAX_INSTRUCTION_CHARS = 32_000

_BASE = "refs/heads/base"
_CARRYING = "refs/signalbox/carrying"
_PROPOSAL = "refs/signalbox/proposal"
_LITTER = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", "node_modules/")


class MirrorMissing(Exception):
    """The router has to fetch the repository again."""


class BaseGone(Exception):
    """The commit that some edits were made on is no longer to be had."""


# Returns the checkout with a `mirror` on this disk, which holds its commits and the base of the edits.
Supply = Callable[[Checkout, Edits | None], Awaitable[Checkout]]


class Workspace:
    def __init__(
        self,
        root: Path,
        settings: WorkspaceSettings | None = None,
        *,
        repos: Path | None = None,
        supply: Supply | None = None,
    ) -> None:
        self._supply = supply
        self.settings = settings or WorkspaceSettings()
        self.max_change_bytes = self.settings.change_mb * MB
        self.max_patch_bytes = 3 * self.max_change_bytes  # it holds the old lines too
        self.repos = repos or root / "repos"  # other repositories, which only the host writes
        self.files = root / "files"
        self.git_dir = root / "git"
        self.scratch = root / "scratch"
        self.root = root
        self._ready = root / "ready"
        self.git = Git(self.git_dir, self.files, time_limit=300)

    @property
    def nonce(self) -> str | None:
        """Tells it from the ticket's workspaces on other hosts. None if it is not there, or is half made."""
        return self._ready.read_text() if self._ready.exists() and self.files.is_dir() else None

    async def create(self, checkout: Checkout | None, edits: Edits | None, *, is_ready: bool = True) -> None:
        checkout = checkout and await self.within_reach(checkout, edits)
        self._ready.unlink(missing_ok=True)
        await asyncio.to_thread(remove_tree, self.root)
        for folder in (self.files, self.scratch):
            folder.mkdir(parents=True)
        if checkout:
            await self._clone(checkout)
            await self._fetch(checkout, edits)
            refs = f"update HEAD {edits.base if edits else checkout.commit}\nupdate {_BASE} {checkout.instructions}\n"
            await self.git("update-ref", "--no-deref", "--stdin", stdin=refs.encode())
            await self.git("reset", "--quiet", "--hard")
            if edits and edits.bundle:
                await self.git.unbundle(edits.bundle)
                await self.git("read-tree", "--reset", "-u", edits.tree)
                await self.git("reset", "--quiet")
        if is_ready:
            self.mark_ready("")

    def mark_ready(self, nonce: str) -> None:
        """By a rename, since an empty file would pass for the ticket's first workspace."""
        draft = self._ready.with_suffix(".new")
        draft.write_text(nonce)
        draft.replace(self._ready)

    async def within_reach(self, checkout: Checkout, edits: Edits | None = None) -> Checkout:
        return await self._supply(checkout, edits) if self._supply else checkout

    def locate(self, path: str) -> tuple[Path, str]:
        """Which of the three folders a model's path is in, and the rest of it."""
        for variable, mount_point, folder in (("SCRATCH", SCRATCH, self.scratch), ("REPOS", REPOS, self.repos)):
            for name in (f"${variable}", f"${{{variable}}}", mount_point, str(folder)):
                if path.startswith(f"{name}/"):
                    return folder, path.removeprefix(f"{name}/")
        return self.files, path

    async def apply(self, patch: bytes) -> None:
        """Git itself refuses a path that leaves the checkout, passes through a link, or enters .git."""
        await self.git("apply", "--whitespace=nowarn", "-", stdin=patch)

    def prepare_mount_point(self) -> None:
        mount_point = self.files / ".git"
        if mount_point.is_symlink() or (mount_point.exists() and not mount_point.is_dir()):
            mount_point.unlink()
        mount_point.mkdir(exist_ok=True)

    async def move_to(self, checkout: Checkout) -> list[str] | None:
        """Carries the edits over to new commits. Returns the files in conflict, or None if nothing changed."""
        for stale in self.git_dir.glob("*.lock"):
            stale.unlink()  # the turn's lease is the lock, so this is from a crash
        known = await self._fetch(checkout)
        if known.get(_BASE) != checkout.instructions:
            await self.git("update-ref", _BASE, checkout.instructions)
        head = known.get("HEAD") or await self.git("rev-parse", "--verify", "HEAD")  # which then says what is wrong
        if _CARRYING not in known:
            if head == checkout.commit:
                return None
            base, published = head, checkout.published
            if published and published.base == head and await self.git.resolve(published.tree):
                base = published.tree
            base = await self._tree_of(base)
            if base == await self._tree_of(checkout.commit):
                await self.git("reset", "--quiet", checkout.commit)
                return None
            # Named before any file changes, so that a crash from here on starts again with the same edits.
            await self.git("update-ref", _CARRYING, await self._commit(await self.tree(), await self._commit(base)))
        await self.git("read-tree", "--reset", _CARRYING)
        await self.git("reset", "--quiet", "--hard", checkout.commit)
        conflicts = []
        try:
            await self.git("cherry-pick", "--no-commit", _CARRYING)
        except GitError:
            conflicts = sorted({line.partition("\t")[2] for line in await self.git.paths("ls-files", "-z", "-u")})
            if not conflicts:
                raise
        await self.git("reset", "--quiet")
        await self.git("update-ref", "-d", _CARRYING)
        return conflicts

    async def instructions(self, checkout: Checkout) -> str:
        """AGENTS.md as the base branch has it, whatever the checkout says."""
        query = f"{checkout.instructions}:AGENTS.md\n".encode()
        found = await self.git.raw("cat-file", "--batch", "--follow-symlinks", stdin=query)
        header, _, content = found.partition(b"\n")
        if b" blob " not in header:
            return ""
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        text = content[:-1].decode(encoding, errors="replace").replace("\r\n", "\n")
        return head_and_tail(text.strip(), MAX_INSTRUCTION_CHARS)

    async def edits(self, *, for_proposal: bool = False) -> Edits:
        """Everything that differs from the checked-out commit. Raises FileRefused if it cannot travel."""
        tree = await self.tree(self.max_change_bytes, refuse_nested=for_proposal)
        if for_proposal:
            await placeholders.refuse_damage(self.git, tree)
        return await self._bundled(tree)

    async def edits_that_fit(self) -> Edits:
        """Leaves out the largest files if need be, so that one of them does not cost a snapshot all the rest."""
        with suppress(FileRefused):
            return await self.edits()
        # Or a file whose date alone has changed would count.
        await self.git.succeeds("update-index", "-q", "--ignore-submodules", "--refresh")
        present, removed = await self._changes()
        room, fitting = self.max_change_bytes, set()
        for path in sorted(present, key=lambda each: present[each]):
            if (room := room - present[path]) >= 0:
                fitting.add(path)
        edits = await self._bundled(await self._write_tree(removed=removed, added=fitting))
        return replace(edits, too_large=tuple(sorted(present.keys() - fitting)))

    async def edited_paths(self, edits: Edits) -> list[str]:
        return await self.git.paths("diff-tree", "-r", "-z", "--name-only", edits.base, edits.tree)

    async def tree(self, max_bytes: int | None = None, *, refuse_nested: bool = False) -> str:
        """Not `git add`, which would run git inside any repository that was planted among the files."""
        present, removed = await self._changes(refuse_nested=refuse_nested)
        if max_bytes and sum(present.values()) > 10 * max_bytes:
            raise _too_large(present, max_bytes)  # before reading them; the exact test is below
        tree = await self._write_tree(removed=removed, added=present.keys())
        if max_bytes and sum(present.values()) > max_bytes:
            # A file whose date alone has changed is listed above, but is no part of the change.
            differing = await self.git.paths("diff-tree", "-r", "-z", "--name-only", "HEAD", tree)
            present = {path: present.get(path, 0) for path in differing}
            if sum(present.values()) > max_bytes:
                raise _too_large(present, max_bytes)
        return tree

    async def _bundled(self, tree: str) -> Edits:
        head = await self.git("rev-parse", "HEAD")
        if tree == await self._tree_of(head):
            return Edits(head, tree, None)
        await self.git("update-ref", _PROPOSAL, await self._commit(tree, head))
        return Edits(head, tree, await self.git.raw("bundle", "create", "--quiet", "-", _PROPOSAL, f"^{head}"))

    async def _changes(self, *, refuse_nested: bool = False) -> tuple[dict[str, int], set[str]]:
        """The files that may have changed, with their sizes, and those that are gone."""
        changed = await self.git.paths("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        untracked, installed = (
            await self.git.paths("ls-files", "-z", "--others", "--exclude-standard"),
            Installed.read(self.git_dir),
        )
        new = [path for path in untracked if not installed.holds(path)]
        if refuse_nested and (nested := [path for path in new if path.endswith("/")]):
            raise FileRefused(f"{nested[0]} is a git repository of its own. Remove it, or its .git folder.")
        sizes = {path: self._size(path) for path in (*changed, *new) if not path.endswith("/")}
        present = {path: size for path, size in sizes.items() if size is not None}
        return present, sizes.keys() - present.keys()

    async def _write_tree(self, *, removed: Collection[str], added: Collection[str]) -> str:
        index = self.git_dir / "snapshot-index"
        shutil.copy2(self.git_dir / "index", index)  # its date tells git which files to read again
        env = {"GIT_INDEX_FILE": str(index)}
        for flag, paths in (("--force-remove", removed), ("--add", added)):
            listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
            await self.git("update-index", flag, "--replace", "-z", "--stdin", stdin=listing, env=env)
        return await self.git("write-tree", env=env)

    def _size(self, path: str) -> int | None:
        """None unless it is a file or a link that is reached without following a link."""
        file = self.files / path
        try:
            status = file.lstat()
        except OSError:
            return None
        is_direct = file.parent.resolve() == (self.files.resolve() / path).parent
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return status.st_size if is_direct and is_file else None

    async def _clone(self, checkout: Checkout) -> None:
        try:
            # Hard links make this nearly free, and are safe because sandboxes get the copy read-only.
            await git_in(self.root, "clone", "--quiet", "--bare", "--template=", checkout.mirror, "git")
            await Git(self.git_dir)("remote", "remove", "origin")
        except GitError:
            # A fetch into the mirror can move files while they are being linked. `_fetch` copies instead.
            shutil.rmtree(self.git_dir, ignore_errors=True)
            await git_in(self.root, "init", "--quiet", "--bare", "--template=", "git")
        await Git(self.git_dir)("config", "core.bare", "false")
        (self.git_dir / "info").mkdir(exist_ok=True)
        (self.git_dir / "info" / "attributes").write_text("* -filter -ident -working-tree-encoding\n")
        (self.git_dir / "info" / "exclude").write_text("\n".join(_LITTER) + "\n")

    async def _fetch(self, checkout: Checkout, edits: Edits | None = None) -> dict[str, str]:
        """Returns what its own refs name, which the same process can tell."""
        needed = {checkout.commit, checkout.instructions, *([edits.base] if edits else [])}
        known = await self.git.resolve(*needed, "HEAD", _BASE, _CARRYING)
        if missing := needed - known.keys():
            mirror = (await self.within_reach(checkout, edits)).mirror
            try:
                await self.git("fetch", "--quiet", "--no-tags", "--update-shallow", mirror, *missing)
            except GitError as error:
                raise MirrorMissing(str(error)) from error
        return known

    async def _tree_of(self, name: str) -> str:
        return await self.git("rev-parse", f"{name}^{{tree}}")

    async def _commit(self, tree: str, *parents: str) -> str:
        return await self.git(
            "commit-tree", tree, *(arg for parent in parents for arg in ("-p", parent)), "-m", "your edits"
        )


def _too_large(sizes: dict[str, int], limit: int) -> FileRefused:
    largest = max(sizes, key=lambda path: sizes[path])
    return FileRefused(
        f"The changed files hold {sum(sizes.values()):,} bytes, and the limit (workspaces.change_mb) is {limit:,}. "
        f"The largest is {largest}. Delete what does not belong, or list it in .gitignore."
    )
