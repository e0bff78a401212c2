"""As much of a scratch folder as fits in a snapshot. No sandbox may be open on it."""

import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tickets.runs.snapshots import ScratchArchive
from worker import files
from worker.files import FileRefused

# A folder with more is a build or a cache, which would crowd out what cannot be made again.
MAX_FILES = 2_000
"""Tickets: the files of `$SCRATCH` in a snapshot."""

_Listing = dict[str, os.stat_result]


def pack(scratch: Path, max_bytes: int, stored_digest: str | None) -> ScratchArchive:
    """Reads no file if they are as they were when the stored archive was made."""
    chosen, left_out = _choose(scratch, max_bytes)
    facts = [(path, each.st_size, each.st_mode, each.st_ctime_ns) for path, each in chosen.items()]
    digest = hashlib.sha256(ascii([facts, left_out]).encode()).hexdigest()
    if digest == stored_digest:
        return ScratchArchive(digest, None, ())
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for path, status in chosen.items():
            try:
                content = files.read(scratch, path, limit=status.st_size)
            except FileRefused:
                left_out.append(path)
                continue
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), status.st_mode & 0o777
            archive.addfile(member, io.BytesIO(content))
    return ScratchArchive(digest, buffer.getvalue() if chosen else None, tuple(sorted(left_out)))


def unpack(scratch: Path, packed: bytes) -> None:
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                is_executable = bool(member.mode & stat.S_IXUSR)
                files.write(scratch, member.name, file.read(), executable=is_executable, limit=member.size)


def _choose(scratch: Path, max_bytes: int) -> tuple[_Listing, list[str]]:
    """The smallest first. What is hidden at the top is passed over: this is also $HOME, where tools keep caches."""
    found: _Listing = {}
    left_out = []
    names = []
    with suppress(OSError):
        names = sorted(name for name in os.listdir(scratch) if not name.startswith("."))  # noqa: PTH208
    for name in names:
        below = dict(islice(_walk(scratch, name), MAX_FILES + 1))
        if len(below) > MAX_FILES:
            left_out.append(f"{name}/")
        else:
            found |= below
    chosen: _Listing = {}
    for path, status in sorted(found.items(), key=lambda each: (each[1].st_size, each[0])):
        if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes and len(chosen) < MAX_FILES:
            chosen[path] = status
            max_bytes -= status.st_size
        else:
            left_out.append(path)
    return chosen, left_out


def _walk(scratch: Path, top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Follows no link. A folder is yielded only if it is not entered."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            status = (scratch / path).lstat()
        except OSError:
            status = os.stat_result((0,) * 10)  # of no kind, so it is named as left out
        if stat.S_ISDIR(status.st_mode) and Path(path).name != ".git":
            with suppress(OSError):
                pending += [f"{path}/{each.name}" for each in (scratch / path).iterdir()]
                continue
        yield path, status
