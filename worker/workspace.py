"""A ticket's checkout. The sandbox writes `files`; the git directory lies beside it and belongs to the host.

Call these methods only while no sandbox is open on the workspace.
"""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from adapters.git import ALL_TAGS, Git, GitError, git_in
from adapters.text import decoded, head_and_tail
from tickets.records import Checkout
from tickets.snapshots import Edits
from tickets.workspace_settings import MB, WorkspaceSettings
from worker.edits import EditReader, commit_of, tree_of
from worker.files import remove_tree
from worker.sandbox.base import REPOS, SCRATCH

MAX_INSTRUCTION_CHARS = 32_000

_BASE = "refs/heads/base"
_CARRYING = "refs/signalbox/carrying"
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
        self.repos = repos or root / "repos"  # other repositories, which only the host writes
        self.files = root / "files"
        self.git_dir = root / "git"
        self.scratch = root / "scratch"
        self.root = root
        self._ready = root / "ready"
        self._tags_digest = self.git_dir / "tags-digest"
        self.git = Git(self.git_dir, self.files, time_limit=300)
        self.edits = EditReader(self.git, self.settings.change_mb * MB)
        self.max_patch_bytes = 3 * self.edits.max_bytes  # it holds the old lines too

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
            base = await tree_of(self.git, base)
            if base == await tree_of(self.git, checkout.commit):
                await self.git("reset", "--quiet", checkout.commit)
                return None
            # Named before any file changes, so that a crash from here on starts again with the same edits.
            carried = await commit_of(self.git, await self.edits.tree(), await commit_of(self.git, base))
            await self.git("update-ref", _CARRYING, carried)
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
        text = decoded(content[:-1]).replace("\r\n", "\n")
        return head_and_tail(text.strip(), MAX_INSTRUCTION_CHARS)

    async def _clone(self, checkout: Checkout) -> None:
        try:
            # Hard links make this nearly free, and are safe because sandboxes get the copy read-only.
            await git_in(self.root, "clone", "--quiet", "--bare", "--template=", checkout.mirror, "git")
            await Git(self.git_dir)("remote", "remove", "origin")
            self._tags_digest.write_text(checkout.tags)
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
        missing = needed - known.keys()
        if missing or checkout.tags != (self._tags_digest.read_text() if self._tags_digest.exists() else ""):
            mirror = (await self.within_reach(checkout, edits)).mirror
            fetch = ("fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", mirror, *missing)
            try:
                if not await self.git.succeeds(*fetch, *ALL_TAGS) and missing:
                    await self.git(*fetch)  # a tag can move in the mirror meanwhile
            except GitError as error:
                raise MirrorMissing(str(error)) from error
            self._tags_digest.write_text(checkout.tags)
        return known
