"""How much room a disk has, and the part of it that is set aside for the ledger."""

import asyncio
import errno
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MB = 1024 * 1024
# Work leaves this much free, or a tenth of a small disk.
_FLOOR_BYTES, _FLOOR_FILES = 256 * MB, 10_000
_RESERVE_MB = 32
# Long enough for another ticket's command to be ended, and its files removed.
_PATIENCE_SECONDS = 5


class DiskFull(OSError):
    def __init__(self, folder: Path) -> None:
        super().__init__(errno.ENOSPC, f"the disk of {folder} is full; make room on it")

    def __str__(self) -> str:
        return str(self.strerror)


@dataclass(frozen=True)
class DiskSpace:
    size: int
    free: int
    files: int  # 0 where the file system has no fixed number of them
    free_files: int

    @classmethod
    def of(cls, folder: Path) -> "DiskSpace":
        """Of the disk that `folder` is on, or would be."""
        try:
            found = os.statvfs(folder)
        except OSError:
            if folder == folder.parent:
                raise
            return cls.of(folder.parent)
        return cls(found.f_blocks * found.f_frsize, found.f_bavail * found.f_frsize, found.f_files, found.f_favail)

    @property
    def floor(self) -> int:
        return min(_FLOOR_BYTES, self.size // 10)

    @property
    def floor_files(self) -> int:
        return min(_FLOOR_FILES, self.files // 10)

    @property
    def is_full(self) -> bool:
        """For work. What is left is for the ledger."""
        return self.free < self.floor or self.free_files < self.floor_files

    @property
    def is_nearly_full(self) -> bool:
        return self.free < 2 * self.floor or self.free_files < 2 * self.floor_files


async def wait_for_room(folder: Path) -> None:
    """Raises DiskFull if none comes soon."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while DiskSpace.of(folder).is_full:
        if time.monotonic() > deadline:
            raise DiskFull(folder)
        await asyncio.sleep(0.1)


class Reserve:
    """Files that only take up room. They go one at a time, or whatever filled the disk would take it all."""

    def __init__(self, beside: Path) -> None:
        self._folder = beside / "reserve"

    def fill(self) -> None:
        space = DiskSpace.of(self._folder)
        count = min(_RESERVE_MB, space.size // (20 * MB))
        if space.free < 2 * count * MB or space.free_files < space.floor_files:
            return
        with suppress(OSError):  # the next call carries on
            self._folder.mkdir(exist_ok=True)
            for part in (self._folder / str(number) for number in range(count)):
                if not part.exists() or part.stat().st_size < MB:
                    with part.open("wb") as file:
                        if hasattr(os, "posix_fallocate"):
                            os.posix_fallocate(file.fileno(), 0, MB)
                        else:  # macOS
                            file.write(bytes(MB))

    def release(self) -> bool:
        """Frees a megabyte. False if none is left."""
        for part in self._folder.glob("*"):
            with suppress(OSError):
                part.unlink()
                return True
        return False

    def release_for_opening(self) -> None:
        """Even to read, SQLite has to make two files."""
        for _ in range(2):
            space = DiskSpace.of(self._folder)
            if space.free < MB // 2 or (space.files and space.free_files < 2):
                self.release()
