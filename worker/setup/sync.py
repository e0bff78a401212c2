"""Keeps one workspace's dependencies in step with its lock files."""

import asyncio
import glob
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from adapters.git import GitError
from adapters.redaction import redact
from adapters.text import printable
from tickets.approval.setups import MAX_DIFF_CHARS, Network
from tickets.models.records import Checkout, SetupContent
from tickets.runs.snapshots import Edits
from worker.files import FileRefused
from worker.network.egress import Egress
from worker.sandbox.base import SandboxError
from worker.sandbox.supervision import to_completion
from worker.setup import git_trees
from worker.setup.builder import Builder, SetupFailed
from worker.setup.cache import Cache, Entry, Manifest
from worker.setup.lock_files import LockFiles
from worker.setup.recipe import Recipe, digest_of
from worker.setup.resolver import RecipeResolver
from worker.workspace.checkout import Workspace
from worker.workspace.installed import Installed

MAX_RUNS = 8
"""Recipes: the times that set-up runs for one worker in one turn."""
_HISTORY = 10_000  # commits
_LIMITS = ("memory_mb", "cpus", "processes", "file_mb", "disk_mb", "tmp_mb", "command_seconds")
_NEEDS_APPROVAL = "its lock files are changed, and the ticket has read both private text and an outsider's"


@dataclass
class Attempt:
    key: str = ""
    is_of_base: bool = True  # or of lock files that only this ticket has
    was_cached: bool = False
    seconds: float = 0
    added: list[str] = field(default_factory=list)
    manifest: Manifest = field(default_factory=Manifest)
    failure: SetupFailed | None = None
    egress: Egress | None = None  # if it ran
    is_withheld: bool = False  # it failed for want of approval, and not by a fault of its own
    request: SetupContent | None = None  # for that approval


class SetupJournal(Protocol):
    async def record(self, attempt: Attempt) -> None: ...

    async def network_for(self, key: str) -> Network:
        """For a set-up whose lock files are the ticket's own."""
        ...


class Setup:
    def __init__(
        self, builder: Builder, recipes: RecipeResolver, cache: Cache, owner: str, journal: SetupJournal
    ) -> None:
        """`owner` names the ticket, for the entries that no other may use."""
        self.builder = builder
        self.recipe = Recipe()
        self._recipes = recipes
        self._cache = cache
        self._owner = owner
        self._journal = journal
        self._known: Collection[str] = ()
        self._fingerprint: str | None = None
        self._awaited: str | None = None  # the key that a person has been asked about
        self._runs = 0
        self._has_failed = False
        self._environment: str | None = None

    def beside(self, suffix: str = "", built_from: Iterable[str] = ()) -> "Setup":
        """For another workspace. With a suffix, it takes no set-up that ran on other files of this ticket.

        The files `built_from` count as lock files there.
        """
        other = Setup(self.builder, self._recipes, self._cache, self._owner + suffix, self._journal)
        other.recipe = replace(self.recipe, lock_files=(*self.recipe.lock_files, *map(glob.escape, built_from)))
        other._has_failed = self._has_failed
        return other

    async def environment(self, egress: Egress) -> str:
        """A digest of all that decides what commands can do. Set-up counts as working until it is seen to fail."""
        if self._environment is None:
            worker, engine = self.builder.worker, None
            with suppress(SandboxError):
                engine = (await self.builder.engine()).name
            sandbox = engine, (self.recipe.image or worker.image) if engine == "docker" else None
            limits = [float(getattr(worker, name)) for name in _LIMITS]
            network = sorted(egress.allowlist.destinations)
            self._environment = digest_of(self.recipe.digest, self._has_failed, sandbox, limits, network)[:12]
        return self._environment

    @property
    def has_looked(self) -> bool:
        return self._fingerprint is not None

    async def follow(self, workspace: Workspace, checkout: Checkout) -> None:
        """The checkout has moved, and may have another recipe, or lock files in new places."""
        builder = self.builder
        self.recipe = await self._recipes.of(workspace.git, checkout.instructions, builder.settings, builder.terminal)
        self._fingerprint, self._has_failed, self._environment = None, False, None

    async def is_due(self, workspace: Workspace) -> bool:
        """Cheap enough for every command, and safe while a sandbox is open."""
        if not (self.recipe.tools or self.recipe.setup):
            return False
        if self._awaited and await self._journal.network_for(self._awaited) is Network.APPROVED:
            return True
        return not self.has_looked or self._fingerprint != await self._look(workspace)

    async def bring_up_to_date(self, workspace: Workspace, checkout: Checkout, egress: Egress) -> Attempt | None:
        """None if there was nothing to do. A failure is not tried again until the lock files change."""
        attempt, started, is_news = Attempt(), time.monotonic(), True
        try:
            is_news = await self._update(attempt, workspace, checkout, egress)
        except SetupFailed as failure:
            attempt.failure = failure
        except (SandboxError, GitError, FileRefused, OSError) as error:
            attempt.failure = SetupFailed(str(error).removesuffix("."))
        self._fingerprint, self._awaited = await self._look(workspace), attempt.key if attempt.request else None
        self._has_failed, self._environment = attempt.failure is not None, None
        attempt.seconds = time.monotonic() - started
        if not is_news:
            return None
        await self._journal.record(attempt)
        return attempt

    async def _update(self, attempt: Attempt, workspace: Workspace, checkout: Checkout, egress: Egress) -> bool:
        lock_files, base = LockFiles(self.recipe), checkout.instructions
        own_files = await git_trees.blobs_of(workspace.git, await workspace.edits.tree())
        self._known = own = lock_files.among(own_files)
        attempt.key = key = await self.builder.key(self.recipe, checkout, own)
        installed = Installed.read(workspace.git_dir)
        # Newer commits can track files in a folder that was recorded as all set-up's.
        if installed.key == key and installed.paths.isdisjoint(await workspace.edits.new_files.tracked_folders()):
            return False
        changed = git_trees.differing(lock_files.among(await git_trees.blobs_of(workspace.git, base)), own)
        attempt.is_of_base = not changed
        # Only what ran on a commit that this ticket's base branch once stood at. Any other branch, and any commit
        # inside a merged one, could be a model's or an outsider's.
        history = await workspace.git("rev-list", "--first-parent", f"--max-count={_HISTORY}", base)
        try:
            async with self._cache.locked(key, 2 * self.builder.worker.setup_seconds):
                entry = self._cache.find(key, {self._owner, *history.split()})
                attempt.was_cached = entry is not None
                if entry is None:
                    network = await self._journal.network_for(key) if changed else Network.OPEN
                    edits = await _edits_for(attempt, network, workspace, base, own, changed) if changed else None
                    attempt.egress = egress = egress.for_setup(is_outsiders=network is Network.ANONYMOUS)
                    entry = await self._build(key, workspace, checkout, edits, egress)
                attempt.manifest = entry.manifest or Manifest()
                attempt.added = await to_completion(asyncio.to_thread(entry.install, workspace, own_files))
        finally:
            await asyncio.to_thread(self._cache.sweep)
        return True

    async def _build(
        self, key: str, workspace: Workspace, checkout: Checkout, edits: Edits | None, egress: Egress
    ) -> Entry:
        self._runs += 1
        if self._runs > MAX_RUNS:
            raise SetupFailed(f"it has run {MAX_RUNS} times in this turn, which is the limit")
        checkout = await workspace.with_local_commits(
            checkout if edits else git_trees.at_base(checkout, checkout.instructions), edits
        )
        entry = self._cache.begin(key)
        await self.builder.build(self.recipe, entry, checkout, edits, egress, self._owner)
        return entry

    async def _look(self, workspace: Workspace) -> str:
        return await asyncio.to_thread(LockFiles(self.recipe).fingerprint, workspace.files, self._known)


async def _edits_for(
    attempt: Attempt, network: Network, workspace: Workspace, base: str, own: git_trees.Blobs, changed: list[str]
) -> Edits:
    """What a set-up with `changed` lock files runs on. Raises SetupFailed if it may not run."""
    if network in (Network.OPEN, Network.ANONYMOUS):
        return await workspace.edits.whole()
    # Only the files that a person is shown, since set-up could run any other, and put its text in a URL.
    edits = await git_trees.mixed(workspace.git, base, own, changed)
    if network is Network.APPROVED:
        return edits
    attempt.is_withheld = True
    if network is Network.REFUSED:
        raise SetupFailed(f"{_NEEDS_APPROVAL}, and reading the registries for them was not approved")
    compare = ("diff-tree", "-r", "--patch", "--text", "--no-ext-diff", "--no-textconv", base, edits.tree)
    diff = printable(redact(await workspace.git(*compare)))
    if len(diff) > MAX_DIFF_CHARS:
        raise SetupFailed(f"{_NEEDS_APPROVAL}, and their diff is past the {MAX_DIFF_CHARS:,} characters shown")
    attempt.request = SetupContent(key=attempt.key, diff=diff)
    raise SetupFailed(f"{_NEEDS_APPROVAL}, so a person has to let it read the registries")
