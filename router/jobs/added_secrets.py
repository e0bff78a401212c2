"""Finding the secrets that a commit adds. It reads the files themselves, since a diff can leave some out."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from adapters.git import Git
from adapters.redaction import redact, secrets_in
from adapters.secret_scan import unpacked
from adapters.text import byte_order_mark, decoded, one_line, printable
from router.jobs.diffs import COMPARE

MAX_FILE_BYTES = 25_000_000
"""Changes: one unpacked file that is scanned for secrets. A larger one counts as holding a secret."""
MAX_TOTAL_BYTES = 200_000_000
"""Changes: all the files that are scanned for secrets."""
_MAX_NAMED = 10


class _Found(NamedTuple):
    value: bytes
    line: int
    kind: str


@dataclass
class _Scan:
    found: dict[str, list[_Found]] = field(default_factory=dict)  # by blob
    skipped: set[str] = field(default_factory=set)
    room: int = MAX_TOTAL_BYTES  # once archives are unpacked


async def added_by(git: Git, start: str, commit: str) -> tuple[str, ...]:
    """Where the first few are, and never what they are. One that only moves was in the repository already."""
    fields = await git.paths(*COMPARE, "-z", "--raw", "--no-renames", start, commit)
    files = [(path, *entry.split()[2:4]) for entry, path in zip(fields[::2], fields[1::2], strict=True)]
    after = await _scan(git, {new: path for path, _, new in files})
    if not after.skipped and not any(after.found.values()):
        return ()
    before = await _scan(git, {old: path for path, old, _ in files})
    surplus = Counter(each.value for _, _, new in files for each in after.found.get(new, ()))
    surplus.subtract(each.value for _, old, _ in files for each in before.found.get(old, ()))
    places, old_blobs = [], {old for _, old, _ in files}
    for path, old, new in files:
        name, had = one_line(printable(redact(path)), 200), {each.value for each in before.found.get(old, ())}
        if new in after.skipped and new not in old_blobs:
            places.append(f"{name} (too large to scan, or a broken archive)")
        last_line = -1
        for each in after.found.get(new, ()):
            if surplus[each.value] > 0 and each.value not in had:
                if not (each.kind == "private key" and each.line <= last_line + 1):
                    places.append(f"{name}:{each.line} ({each.kind})")
                last_line = each.line
    more = [f"and {len(places) - _MAX_NAMED:,} more"] if len(places) > _MAX_NAMED else []
    return (*places[:_MAX_NAMED], *more)


async def _scan(git: Git, paths: dict[str, str]) -> _Scan:
    """`paths` are by blob."""
    scan, sizes, room = _Scan(), {}, MAX_TOTAL_BYTES
    for size, blob in sorted((size, blob) for blob, size in (await git.blob_sizes(paths)).items()):
        if size > min(room, MAX_FILE_BYTES):
            scan.skipped.add(blob)
        else:
            sizes[blob], room = size, room - size
    async for contents in _in_batches(git, sizes):
        await asyncio.to_thread(_find, scan, contents, paths)
    return scan


async def _in_batches(git: Git, sizes: dict[str, int]) -> AsyncIterator[dict[str, bytes]]:
    waiting = list(sizes)
    while waiting:
        batch, room = [], MAX_FILE_BYTES
        while waiting and sizes[waiting[-1]] <= room:
            room -= sizes[waiting[-1]]
            batch.append(waiting.pop())
        yield await git.blobs(batch)


def _find(scan: _Scan, contents: dict[str, bytes], paths: dict[str, str]) -> None:
    for blob, content in contents.items():
        files = unpacked(paths[blob], content, min(scan.room, MAX_FILE_BYTES))
        if files is None:
            scan.skipped.add(blob)
        for file in files or ():
            scan.room -= len(file)
            text = decoded(file).encode() if byte_order_mark(file) else file  # PowerShell writes UTF-16
            line, counted_to = 1, 0
            for start, end, kind in secrets_in(text):
                line, counted_to = line + text.count(b"\n", counted_to, start), start
                scan.found.setdefault(blob, []).append(_Found(text[start:end], line, kind))
