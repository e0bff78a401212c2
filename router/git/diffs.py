"""Reading git's diffs in bounded memory, whatever the size and number of the files."""

import asyncio
import heapq
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO

from adapters.git import Git
from router.git import diff_parser

MAX_BYTES = 2_000_000
"""Changes: the diffs of all files together. The request names the files that are left out."""
LEFT_OUT = "Left out: the diff is too large."

_START = diff_parser.FILE.encode()
_CHUNK_BYTES = 1 << 18
_RANKS = {"A": 1, "D": 2}  # edits tell a reader most, and deletions least
_LONG, _LONG_BYTES = 3, 10_000


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    status: str  # git's letter
    blobs: tuple[str, str]  # before and after
    text: bytes | None = None  # none if it is left out

    @property
    def rank(self) -> tuple[int, int]:
        """The lower, the sooner it is shown. Short diffs of any kind come before long ones."""
        size = len(self.text or b"")
        return _LONG if size > _LONG_BYTES else _RANKS.get(self.status, 0), size


async def file_diffs(git: Git, command: Sequence[str], *what: str, room: int = MAX_BYTES) -> list[FileDiff]:
    """Every file that `command` finds changed, in git's order. `what` are its revisions, and then any paths."""
    fields, files = iter(await git.paths(*command, "--raw", "--no-abbrev", "-z", *what)), []
    for field in fields:
        _, _, before, after, status = field.split()
        path = [next(fields) for _ in range(2 if status[0] in "RC" else 1)][-1]
        files.append(FileDiff(path, status[0], (before, after)))
    source, sink = os.pipe()
    with os.fdopen(sink, "wb") as writer:
        # A thread waits on the pipe, and ends when git and this block have both closed it.
        reading = asyncio.get_running_loop().run_in_executor(None, _fitting, source, files, room)
        await git.pipe(*command, "--patch", "--unified=3", *what, source=b"", sink=writer)
    texts = await reading
    return [replace(file, text=texts.get(number)) for number, file in enumerate(files)]


def _fitting(source: int, files: Sequence[FileDiff], room: int) -> dict[int, bytes]:
    """By their place in `files`, the diffs of the lowest ranks that fit."""
    # A file that became a link is removed, and then added.
    owners = (number for number, file in enumerate(files) for _ in range(2 if file.status == "T" else 1))
    kept: list[tuple[int, int, int, bytes]] = []
    with os.fdopen(source, "rb") as stream:
        for number, parts in groupby(zip(_sections(stream), owners, strict=False), lambda pair: pair[1]):
            text = b"".join(section for section, _ in parts)
            if len(text) <= MAX_BYTES:
                kind, size = replace(files[number], text=text).rank
                heapq.heappush(kept, (-kind, -size, -number, text))
                room -= len(text)
            while room < 0:
                room += len(heapq.heappop(kept)[-1])
    return {-number: text for _, _, number, text in kept}


def _sections(stream: IO[bytes]) -> Iterator[bytes]:
    """Each file's diff. One that is too long is cut a little past the limit."""
    section, unsearched = bytearray(), b""
    while chunk := stream.read(_CHUNK_BYTES):
        *ended, rest = (unsearched + chunk).split(_START)
        for end in ended:
            yield bytes(section + end + b"\n")
            section = bytearray(_START[1:])
        unsearched = rest[-len(_START) :]  # the next start can lie across two chunks
        if len(section) <= MAX_BYTES:
            section += rest[: -len(_START)]
    if section or unsearched:
        yield bytes(section + unsearched)
