"""What commands have put on the disk, and taking it off again."""

import heapq
import os
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adapters.disk import MB
from worker.files import SCRATCH, remove_tree

_LARGE_BYTES = MB // 4
# The small files that were written first stay, since those are likelier to be work than runaway output.
_KEPT_FILES, _KEPT_BYTES = 1_000, 2 * MB
_DELETED = " (deleted)"


@dataclass
class DiskUsage:
    bytes: int = 0
    files: int = 0
    is_partial: bool = False  # a folder could not be read

    def add(self, status: os.stat_result) -> None:
        self.files += 1
        self.bytes += _size(status)


def measure(folders: Collection[Path], *, since: int = 0, until: Callable[[DiskUsage], bool]) -> DiskUsage:
    """What has changed `since` that time, by the disk's clock. It stops early if `until` says so."""
    found = DiskUsage()
    for status in _deleted_but_open(folders):
        found.add(status)

    def note_unread(_: str) -> None:
        found.is_partial = True

    for seen, (_, status) in enumerate(_walk(folders, note_unread)):
        if status.st_ctime_ns >= since:
            found.add(status)
        if seen % 500 == 0 and until(found):
            break
    return found


def remove_since(folder: Path, since: int, is_spared: Callable[[str, int], bool], *, only_large: bool = False) -> None:
    """No command may be running in it. `is_spared` takes a path within it, and a size."""
    kept: list[tuple[int, str, int]] = []
    kept_bytes, emptied = 0, []

    def remove_unread(path: str) -> None:
        with suppress(OSError):
            if not only_large and path != str(folder) and os.lstat(path).st_ctime_ns >= since:
                remove_tree(Path(path))

    for path, status in _walk([folder], remove_unread):
        size = _size(status)
        if status.st_ctime_ns < since or is_spared(path.removeprefix(f"{folder}/"), size):
            continue
        if stat.S_ISDIR(status.st_mode):
            emptied.append(path)
        elif size >= _LARGE_BYTES:
            _unlink(path)
        elif not only_large:
            heapq.heappush(kept, (-status.st_ctime_ns, path, size))
            kept_bytes += size
            while len(kept) > _KEPT_FILES or kept_bytes > _KEPT_BYTES:
                _, newest, size = heapq.heappop(kept)
                kept_bytes -= size
                _unlink(newest)
    for path in () if only_large else reversed(emptied):
        with suppress(OSError):
            Path(path).rmdir()


def _size(status: os.stat_result) -> int:
    """Hard links share theirs."""
    return status.st_blocks * 512 // (1 if stat.S_ISDIR(status.st_mode) else max(status.st_nlink, 1))


def _unlink(path: str) -> None:
    file = Path(path)
    with suppress(OSError):
        try:
            file.unlink()
        except PermissionError:
            file.parent.chmod(0o700)
            file.unlink()


def _walk(folders: Collection[Path], on_unread: Callable[[str], None]) -> Iterator[tuple[str, os.stat_result]]:
    """Follows no link, and holds no folder's whole list, which can have millions of names."""
    pending = deque(map(str, folders))
    while pending:
        folder = pending.popleft()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(entry.path)
                    yield entry.path, status
        except FileNotFoundError:
            continue
        except OSError:
            on_unread(folder)


def _deleted_but_open(folders: Collection[Path]) -> Iterator[os.stat_result]:
    """Only Linux tells, and only of processes under this kernel."""
    inside = tuple(f"{folder.resolve()}/" for folder in folders)
    homes = {_identity(each) for folder in folders for each in (folder, folder / "scratch")} - {None}
    devices, seen = {home[0] for home in homes if home}, set()
    for process in Path("/proc").glob("[0-9]*"):
        is_ours = _identity(process / f"root{SCRATCH}") in homes  # a sandbox has its own names for the folders
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    name = str(descriptor.readlink())
                    if name.endswith(_DELETED) and (is_ours or name.startswith(inside)):
                        status = descriptor.stat()
                        if status.st_dev in devices and status.st_ino not in seen:
                            seen.add(status.st_ino)
                            yield status


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
