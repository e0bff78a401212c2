"""A ticket's checkout. The sandbox writes `files`; the git directory lies beside it and belongs to the host.

Call these methods only while no sandbox is open on the workspace.
"""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from adapters.git import ALL_TAGS, Git, GitError, git_in
from tickets.models.records import Checkout, Published
from tickets.models.settings import MB, WorkspaceSettings
from tickets.runs.snapshots import Edits
from worker import files
from worker.files import REPOS, SCRATCH, SHARED, remove_tree, write_atomically
from worker.workspace import lfs_and_gitlinks
from worker.workspace.corruption import Masks
from worker.workspace.edits import EditReader, commit_of, tree_of
from worker.workspace.gitattributes import NO_FILTERS, spare_unnormalised
from worker.workspace.litter import LARGE_FOLDERS
from worker.workspace.submodules import Submodules

_BASE = "refs/heads/base"
_CARRYING = "refs/signalbox/carrying"


class MirrorMissing(Exception):
    """The router has to fetch the repository again."""


class BaseGone(Exception):
    """The commit that some edits were made on is no longer to be had."""


# Returns the checkout with a `mirror` on this disk, which holds its commits and the base of the edits.
FetchCheckout = Callable[[Checkout, Edits | None], Awaitable[Checkout]]


class Workspace:
    def __init__(
        self,
        root: Path,
        settings: WorkspaceSettings | None = None,
        *,
        repos: Path | None = None,
        fetch: FetchCheckout | None = None,
    ) -> None:
        self._fetch_checkout = fetch
        self.settings = settings or WorkspaceSettings()
        self.repos = repos or root / "repos"  # other repositories, which only the host writes
        self.files = root / "files"
        self.git_dir = root / "git"
        self.scratch = root / "scratch"
        self.root = root
        self._ready = root / "ready"
        self._tags_digest = self.git_dir / "tags-digest"
        self.git = Git(self.git_dir, self.files, time_limit=300)
        self.masks = Masks(root / "masks")
        self.submodules = Submodules(self.git)
        self.edits = EditReader(self.git, self.settings.change_mb * MB)
        self.max_patch_bytes = 3 * self.edits.max_bytes  # it holds the old lines too

    @property
    def nonce(self) -> str | None:
        """Tells it from the ticket's workspaces on other hosts. None if it is not there, or is half made."""
        return self._ready.read_text() if self._ready.exists() and self.files.is_dir() else None

    async def create(self, checkout: Checkout | None, edits: Edits | None, *, is_ready: bool = True) -> None:
        checkout = checkout and await self.with_local_commits(checkout, edits)
        self._ready.unlink(missing_ok=True)
        await asyncio.to_thread(remove_tree, self.root)
        for folder in (self.files, self.scratch):
            folder.mkdir(parents=True)
        if checkout:
            if await _clone(checkout.mirror, self.git_dir):
                self._tags_digest.write_text(checkout.tags)
            await self._fetch(checkout, edits)
            refs = f"update HEAD {edits.base if edits else checkout.commit}\nupdate {_BASE} {checkout.instructions}\n"
            await self.git("update-ref", "--no-deref", "--stdin", stdin=refs.encode())
            await self.git("reset", "--quiet", "--hard")
            await spare_unnormalised(self.git, check_out=True)
            if edits and edits.bundle:
                await self.git.unbundle(edits.bundle)
                await self.git("read-tree", "--reset", "-u", edits.tree)
                await self.git("reset", "--quiet")
                await self.edits.new_files.keep(await self.edits.paths(edits))
            await self._fill_submodules(checkout, "HEAD")
        if is_ready:
            self.mark_ready("")

    def mark_ready(self, nonce: str) -> None:
        """Atomically, since an empty file would pass for the ticket's first workspace."""
        write_atomically(self._ready, nonce)

    async def with_local_commits(self, checkout: Checkout, edits: Edits | None = None) -> Checkout:
        return await self._fetch_checkout(checkout, edits) if self._fetch_checkout else checkout

    def locate(self, path: str) -> tuple[Path, str]:
        """Which of the three folders a model's path is in, and the rest of it."""
        mounts = (("SCRATCH", SCRATCH, self.scratch), ("SCRATCH", SHARED, self.scratch), ("REPOS", REPOS, self.repos))
        for variable, mount_point, folder in mounts:
            for name in (f"${variable}", f"${{{variable}}}", mount_point, str(folder)):
                if path.startswith(f"{name}/"):
                    return folder, path.removeprefix(f"{name}/")
        return self.files, path

    def prepare_mount_point(self) -> None:
        mount_point = self.files / ".git"
        if mount_point.is_symlink() or (mount_point.exists() and not mount_point.is_dir()):
            mount_point.unlink()
        mount_point.mkdir(exist_ok=True)
        # With no sandbox nothing is mounted here, and tools such as setuptools-scm ignore $GIT_DIR. These lead git on.
        for name in ("HEAD", "commondir", "index", "modules"):
            files.remove(mount_point / name)
        shutil.copyfile(self.git_dir / "HEAD", mount_point / "HEAD")
        (mount_point / "commondir").write_text("../../git\n")
        for name in ("index", "modules"):
            (mount_point / name).symlink_to(f"../../git/{name}")

    async def move_to(self, checkout: Checkout) -> list[str] | None:
        """Carries the edits over to new commits. Returns the files in conflict, or None if nothing changed."""
        self.remove_stale_locks()
        known = await self._fetch(checkout)
        await self.submodules.remove_outdated(checkout)
        conflicts = await self._carry_edits(checkout, known)
        if checkout.published and checkout.published.base != checkout.commit:
            self._left_behind(checkout.published).touch()
        await self._fill_submodules(checkout, checkout.commit)
        return conflicts

    def remove_stale_locks(self) -> None:
        for stale in self.git_dir.glob("*.lock"):
            stale.unlink()  # the turn's lease is the lock, so this is from a crash

    async def is_between_commits(self) -> bool:
        """Whether a move was cut short, so that the files do not show the edits."""
        return bool(await self.git.resolve(_CARRYING))

    async def _carry_edits(self, checkout: Checkout, known: dict[str, str]) -> list[str] | None:
        if known.get(_BASE) != checkout.instructions:
            await self.git("update-ref", _BASE, checkout.instructions)
        head = known.get("HEAD") or await self.git("rev-parse", "--verify", "HEAD")  # which then says what is wrong
        if _CARRYING not in known:
            if head == checkout.commit:
                return None
            base, published = head, checkout.published
            is_in_files = published and published.base == head and not self._left_behind(published).exists()
            if published and is_in_files and await self.git.resolve(published.tree):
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
        await spare_unnormalised(self.git, check_out=True)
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

    def _left_behind(self, published: Published) -> Path:
        """Exists once the files have moved on. If they come back to that base, the same edits are new work."""
        return self.git_dir / f"published-{published.base}-{published.tree}"

    async def base_commit(self, checkout: Checkout) -> str:
        """Not git's merge base, which a fork could put inside any branch that was ever merged."""
        tip = checkout.merges or checkout.instructions
        return await self.git.branch_point(tip, checkout.commit) or tip

    async def untracked(self) -> list[str]:
        """Ignored paths too, and those in submodules. A folder that holds nothing tracked is named as a whole."""
        return [*await self.git.paths("ls-files", "-z", "--others", "--directory"), *await self.submodules.untracked()]

    async def _fill_submodules(self, checkout: Checkout, head: str) -> None:
        try:
            await self.submodules.fill(checkout, head, partial(self.with_local_commits, checkout), _clone)
        except GitError as error:
            raise MirrorMissing(f"A submodule could not be checked out. {error}") from error
        lfs_and_gitlinks.note_submodules(self.git, checkout.submodules)

    async def _fetch(self, checkout: Checkout, edits: Edits | None = None) -> dict[str, str]:
        """Returns what its own refs name, which the same process can tell."""
        needed = {checkout.commit, checkout.instructions, *([edits.base] if edits else [])}
        known = await self.git.resolve(*needed, "HEAD", _BASE, _CARRYING)
        missing = needed - known.keys()
        if missing or checkout.tags != (self._tags_digest.read_text() if self._tags_digest.exists() else ""):
            mirror = (await self.with_local_commits(checkout, edits)).mirror
            fetch = ("fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", mirror, *missing)
            try:
                if not await self.git.succeeds(*fetch, *ALL_TAGS) and missing:
                    await self.git(*fetch)  # a tag can move in the mirror meanwhile
            except GitError as error:
                raise MirrorMissing(str(error)) from error
            self._tags_digest.write_text(checkout.tags)
        return known


async def _clone(mirror: str, git_dir: Path) -> bool:
    """False if it is left empty, for a fetch to fill."""
    is_cloned = True
    try:
        # Hard links make this nearly free, and are safe because sandboxes get the copy read-only.
        await git_in(git_dir.parent, "clone", "--quiet", "--bare", "--template=", mirror, git_dir.name)
        await Git(git_dir)("remote", "remove", "origin")
    except GitError:
        # A fetch into the mirror can move files while they are being linked.
        shutil.rmtree(git_dir, ignore_errors=True)
        await git_in(git_dir.parent, "init", "--quiet", "--bare", "--template=", git_dir.name)
        is_cloned = False
    await Git(git_dir)("config", "core.bare", "false")
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info" / "attributes").write_text(NO_FILTERS)
    (git_dir / "info" / "exclude").write_text("".join(f"{name}/\n" for name in LARGE_FOLDERS))
    return is_cloned
