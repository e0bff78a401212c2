"""Keeps one workspace's dependencies in step with its lock files."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from adapters.git import GitError
from tickets.records import Checkout
from worker.building.builder import Builder, SetupFailed
from worker.building.cache import Cache
from worker.building.installed import Installed
from worker.building.lock_files import LockFiles, blobs_of
from worker.files import FileRefused
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.supervision import to_completion
from worker.web.egress import Egress
from worker.workspace import Workspace

MAX_RUNS = 8  # for one run of the model, in one turn
_HISTORY = 10_000  # commits


@dataclass
class Attempt:
    key: str = ""
    is_of_base: bool = True  # or of lock files that only this ticket has
    was_cached: bool = False
    seconds: float = 0
    added: list[str] = field(default_factory=list)
    failure: SetupFailed | None = None


class Setup:
    def __init__(self, recipe: Builder, cache: Cache, owner: str, record: Callable[[Attempt], Awaitable[None]]) -> None:
        """`owner` names the ticket, for the entries that no other may use."""
        self._recipe = recipe
        self._cache = cache
        self._owner = owner
        self._record = record
        self._lock_files = LockFiles(recipe.settings)
        self._known: Collection[str] = ()
        self._fingerprint: str | None = None
        self._runs = 0

    def beside(self) -> "Setup":
        return Setup(self._recipe, self._cache, self._owner, self._record)

    @property
    def has_looked(self) -> bool:
        return self._fingerprint is not None

    def forget(self) -> None:
        """The checkout has moved, and may have lock files in new places."""
        self._fingerprint = None

    async def is_due(self, workspace: Workspace) -> bool:
        """Cheap enough for every command, and safe while a sandbox is open."""
        return not self.has_looked or self._fingerprint != await self._look(workspace)

    async def bring_up_to_date(
        self, workspace: Workspace, checkout: Checkout, engine: Callable[[], Awaitable[Engine]], egress: Egress
    ) -> Attempt | None:
        """None if there was nothing to do. A failure is not tried again until the lock files change."""
        attempt, started, is_news = Attempt(), time.monotonic(), True
        try:
            is_news = await self._update(attempt, workspace, checkout, await engine(), egress)
        except SetupFailed as failure:
            attempt.failure = failure
        except (SandboxError, GitError, FileRefused, OSError) as error:
            attempt.failure = SetupFailed(str(error).removesuffix("."))
        self._fingerprint = await self._look(workspace)
        attempt.seconds = time.monotonic() - started
        if not is_news:
            return None
        await self._record(attempt)
        return attempt

    async def _update(
        self, attempt: Attempt, workspace: Workspace, checkout: Checkout, engine: Engine, egress: Egress
    ) -> bool:
        own_files = await blobs_of(workspace.git, await workspace.edits.tree())
        self._known = own = self._lock_files.among(own_files)
        attempt.key = key = self._recipe.key(engine, own)
        if Installed.read(workspace.git_dir).key == key:
            return False
        base = checkout.instructions
        attempt.is_of_base = own == self._lock_files.among(await blobs_of(workspace.git, base))
        # Only what ran on a commit that this ticket's base branch once stood at. Any other branch, and any commit
        # inside a merged one, could be a model's or an outsider's.
        history = await workspace.git("rev-list", "--first-parent", f"--max-count={_HISTORY}", base)
        try:
            async with self._cache.locked(key, 2 * self._recipe.worker.setup_seconds):
                entry = self._cache.find(key, {self._owner, *history.split()})
                attempt.was_cached = entry is not None
                if entry is None:
                    self._count_run()
                    edits = None if attempt.is_of_base else await workspace.edits.whole()
                    if attempt.is_of_base:
                        on_base = {"commit": base, "parent": base, "merges": None, "published": None}
                        checkout = checkout.model_copy(update=on_base)
                    checkout = await workspace.within_reach(checkout, edits)
                    entry, source = self._cache.begin(key), base if attempt.is_of_base else self._owner
                    await self._recipe.build(entry, source, checkout, edits, engine, egress.for_setup())
                attempt.added = await to_completion(asyncio.to_thread(entry.install, workspace, own_files))
        finally:
            await asyncio.to_thread(self._cache.sweep)
        return True

    def _count_run(self) -> None:
        self._runs += 1
        if self._runs > MAX_RUNS:
            raise SetupFailed(f"it has run {MAX_RUNS} times in this turn, which is the limit")

    async def _look(self, workspace: Workspace) -> str:
        return await asyncio.to_thread(self._lock_files.fingerprint, workspace.files, self._known)
