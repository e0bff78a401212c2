"""Holds one ticket's commands to its disk limits, and keeps them from filling the disk.

It watches the disk's own totals, which cost one system call. Files are counted only when those have grown by
enough that the ticket could be past a limit, or when the disk is full and the question is whose doing that is.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from adapters.disk import MB, DiskSpace, wait_for_room
from adapters.git import Git, GitError
from adapters.text import printable
from worker.sandbox import disk_usage
from worker.sandbox.base import CommandResult, Listener, Sandbox, SandboxSpec
from worker.sandbox.disk_usage import DiskUsage
from worker.sandbox.supervision import to_completion
from worker.settings import WorkerSettings

# The disk is looked at often enough for a command that writes this much a second.
_FASTEST_BYTES, _FASTEST_FILES = 4_000 * MB, 400_000
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.01, 0.5
# On a full disk, whoever wrote most goes at once. If that does not help, whoever wrote much, and at last everyone.
_MOST, _MUCH, _MUCH_AFTER, _EVERYONE_AFTER = 0.5, 0.1, 4, 10
_NEGLIGIBLE = DiskUsage(MB, 100)
_REMOVED = "Its new files were removed, but for the first small ones"
_FULL_DISK = "the disk limit, because the disk has no more room"
_OTHERS_FAULT = "the disk being full"


class _Writable(BaseModel, frozen=True):
    """A folder that a command may write."""

    folder: Path
    since: int  # when it began, by the disk's clock
    git_dir: Path | None = None


class _Record(BaseModel):
    """Kept in the workspace, for the next turn."""

    bytes: int = 0
    files: int = 0
    places: list[_Writable] = []  # of the commands that are running

    @classmethod
    def read(cls, root: Path) -> "_Record":
        try:
            return cls.model_validate_json((root / "disk-use.json").read_bytes())
        except (OSError, ValidationError):
            return cls()

    def write(self, root: Path) -> None:
        with suppress(OSError):
            (root / "disk-use.json").write_text(self.model_dump_json())


@dataclass(eq=False)
class _Running:
    sandbox: Sandbox
    places: list[_Writable]
    before: DiskSpace
    is_over: asyncio.Event = field(default_factory=asyncio.Event)
    is_accounted: asyncio.Event = field(default_factory=asyncio.Event)
    ended_by: str | None = None


class Quota:
    def __init__(self, root: Path, settings: WorkerSettings, report: Callable[[str], Awaitable[None]]) -> None:
        """`root` is the ticket's workspace."""
        self._root, self._report = root, report
        self._limit = DiskUsage(settings.disk_mb * MB, settings.disk_files)
        self._running: list[_Running] = []
        self._watcher: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._cleaning_up = asyncio.Lock()
        self._last: DiskSpace | None = None
        self._full_since: float | None = None
        record = _Record.read(root)
        # What a dead turn's commands wrote was never added up.
        self._at_most = DiskUsage(self._limit.bytes + 1) if record.places else DiskUsage(record.bytes, record.files)

    def around(self, sandbox: Sandbox, spec: SandboxSpec) -> Sandbox:
        return _Watched(self, sandbox, spec)

    async def run(
        self, sandbox: Sandbox, spec: SandboxSpec, command: str, seconds: float, listener: Listener | None
    ) -> CommandResult:
        """Raises DiskFull if it cannot start."""
        await wait_for_room(self._root)
        async with self._cleaning_up:
            running = _Running(sandbox, _places_of(spec), DiskSpace.of(self._root))
            self._last = self._last or running.before
            self._running.append(running)
            self._keep_record()
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        try:
            result = await sandbox.run(command, seconds, listener)
        finally:
            running.is_over.set()
            self._wake.set()
            await to_completion(running.is_accounted.wait())  # a stopped command can have filled the disk too
        return replace(result, exit_code=None, ended_by=running.ended_by) if running.ended_by else result

    async def _watch(self) -> None:
        try:
            while self._running:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._interval()):
                        await self._wake.wait()
                self._wake.clear()
                over = [each for each in self._running if each.is_over.is_set()]
                space = self._look()
                self._full_since = (self._full_since or time.monotonic()) if space.is_full else None
                if why := await (self._blame(space) if space.is_full else self._find_excess()):
                    over = await self._end_all(why)
                self._release(over)
        finally:
            self._release(list(self._running))
            self._watcher = self._full_since = None

    def _release(self, over: list[_Running]) -> None:
        for each in over:
            self._running.remove(each)
            each.is_accounted.set()
        if over:
            self._keep_record()

    @property
    def _places(self) -> list[_Writable]:
        return [place for each in self._running for place in each.places]

    def _keep_record(self) -> None:
        _Record(bytes=self._at_most.bytes, files=self._at_most.files, places=self._places).write(self._root)

    def _interval(self) -> float:
        space, limit, used = self._last, self._limit, self._at_most
        if space is None or space.is_full:
            return _LONGEST_INTERVAL
        room = min(space.free - space.floor, limit.bytes - used.bytes)
        files = min(space.free_files - space.floor_files if space.files else limit.files, limit.files - used.files)
        return min(max(min(room / _FASTEST_BYTES, files / _FASTEST_FILES), _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def _look(self) -> DiskSpace:
        """Takes all growth for this ticket's, until its files are counted."""
        space = DiskSpace.of(self._root)
        grown, self._last = _growth(self._last or space, space), space
        self._at_most.bytes += grown.bytes
        # Btrfs counts no files, but each takes some room.
        self._at_most.files += grown.files if space.files else grown.bytes // 256
        return space

    async def _find_excess(self) -> str | None:
        limit = self._limit

        def is_past(found: DiskUsage) -> bool:
            return found.bytes > limit.bytes or found.files > limit.files

        if not is_past(self._at_most):
            return None
        outside = (each.folder for each in self._places if self._root not in each.folder.parents)  # a set-up's
        folders = {self._root, *outside}
        found = await asyncio.to_thread(
            disk_usage.measure, folders, until=lambda found: is_past(found) or DiskSpace.of(self._root).is_full
        )
        if found.bytes > limit.bytes:
            return f"the disk limit of {limit.bytes // MB} MB"
        if found.files > limit.files:
            return f"the disk limit of {limit.files:,} files"
        if (space := DiskSpace.of(self._root)).is_full:
            return await self._blame(space)
        # With some slack, or a ticket near its limit would be counted whenever another writes.
        self._at_most = DiskUsage(min(found.bytes, limit.bytes * 19 // 20), min(found.files, limit.files * 19 // 20))
        return None

    async def _blame(self, space: DiskSpace) -> str | None:
        first = self._running[0]
        grown, lacks_bytes = _growth(first.before, space), space.free < space.floor

        def share(found: DiskUsage) -> float:
            if lacks_bytes:
                return found.bytes / max(grown.bytes, 1) if found.bytes >= _NEGLIGIBLE.bytes else 0
            return found.files / max(grown.files, 1) if found.files >= _NEGLIGIBLE.files else 0

        folders = {each.folder for each in self._places}
        found = await asyncio.to_thread(
            disk_usage.measure, folders, since=first.places[0].since, until=lambda found: share(found) >= _MOST
        )
        if share(found) >= _MOST:
            return _FULL_DISK
        self._full_since = self._full_since or time.monotonic()
        if share(found) >= _MUCH or found.is_partial:
            while DiskSpace.of(self._root).is_full:
                if time.monotonic() - self._full_since > _MUCH_AFTER:
                    return _FULL_DISK
                await asyncio.sleep(0.1)
            return None
        # It may hold files that cannot be seen from here.
        return _OTHERS_FAULT if time.monotonic() - self._full_since > _EVERYONE_AFTER else None

    async def _end_all(self, why: str) -> list[_Running]:
        async with self._cleaning_up:
            ended = list(self._running)
            for each in ended:
                each.sandbox.end(why)
            for each in ended:
                await each.is_over.wait()
            if why != _OTHERS_FAULT:
                why = f"{why}. {await _clean_up(self._places)}"
                await self._report(why)
            for each in ended:
                each.ended_by = why
            self._last = DiskSpace.of(self._root)
        return ended


@dataclass(frozen=True)
class _Watched:
    quota: Quota
    inner: Sandbox
    spec: SandboxSpec

    async def run(self, command: str, seconds: float, listener: Listener | None = None) -> CommandResult:
        return await self.quota.run(self.inner, self.spec, command, seconds, listener)

    def end(self, reason: str) -> None:
        self.inner.end(reason)

    async def close(self) -> None:
        await self.inner.close()


async def clean_up_after_crash(root: Path) -> str | None:
    """For a disk that is full, since a container's command can outlive the daemon. Returns what it did."""
    record, space = _Record.read(root), DiskSpace.of(root)
    places = [each for each in record.places if root in each.folder.parents]  # the data folder may have been copied
    if not places:
        return None

    def is_much(found: DiskUsage) -> bool:
        return found.bytes > space.floor or found.files > (space.floor_files or math.inf)

    folders = {each.folder for each in places}
    is_at_fault = is_much(await asyncio.to_thread(disk_usage.measure, folders, since=places[0].since, until=is_much))
    done = await _clean_up(places) if is_at_fault else None
    record.model_copy(update={"places": []}).write(root)
    return done


async def _clean_up(places: list[_Writable]) -> str:
    """Returns what it did."""
    earliest = {each.folder: each for each in reversed(places)}
    reset = [path for each in earliest.values() for path in await _remove(each)]
    done = _REMOVED
    if (space := DiskSpace.of(places[0].folder)).is_nearly_full:
        # It may have got here in small steps, and the next ticket to write anything would then be ended for it.
        enough = 3 * space.floor
        held = await asyncio.to_thread(disk_usage.measure, earliest, until=lambda found: found.bytes > enough)
        if held.bytes > enough:
            for each in earliest.values():
                await _remove(each, earlier_too=True)
            done += ", and so were all large files that git does not track"
    return f"{done}. Put back as committed: {printable(', '.join(reset[:20]))}" if reset else done


async def _remove(place: _Writable, *, earlier_too: bool = False) -> list[str]:
    """Spares the repository's own files and submodules. Returns those that had grown too large, and are reset."""
    largest, oversized = DiskSpace.of(place.folder).floor, []
    git = place.git_dir and Git(place.git_dir, place.folder)
    try:
        tracked = {".git", *await git.paths("ls-files", "-z")} if git else set()
    except GitError:
        return []

    def is_spared(path: str, size: int) -> bool:
        within = path
        while within and within not in tracked:
            within = within.rpartition("/")[0]
        if within and size >= largest and not earlier_too:
            oversized.extend([path] if within == path else [])
            return False
        return bool(within)

    since = 0 if earlier_too else place.since
    await asyncio.to_thread(disk_usage.remove_since, place.folder, since, is_spared, only_large=earlier_too)
    if git and oversized:
        await git.succeeds("checkout-index", "--force", "--", *oversized)
    return oversized


def _growth(before: DiskSpace, after: DiskSpace) -> DiskUsage:
    files = (after.files - after.free_files) - (before.files - before.free_files)
    return DiskUsage(max(before.free - after.free, 0), max(files, 0))


def _places_of(spec: SandboxSpec) -> list[_Writable]:
    spec.scratch.touch()  # files are dated by a clock that lags this process's
    since = spec.scratch.stat().st_ctime_ns
    checkout = [_Writable(folder=spec.files, since=since, git_dir=spec.git_dir)] if spec.writable else []
    return [*(_Writable(folder=each, since=since) for each in (spec.scratch, spec.shared) if each), *checkout]
