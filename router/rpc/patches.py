"""Diffs from the router's mirror, cut as GitHub cuts them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from adapters.git import Git
from router.git import diff_parser
from router.git.diffs import LEFT_OUT, file_diffs

# A larger file counts as binary, so that no diff can fill the router's memory with a few long lines.
_DIFF = ("-c", "core.bigFileThreshold=1m", "diff", "--no-ext-diff", "--no-textconv", "--find-renames")
_MODES = ("new ", "old ", "deleted ", "Binary ")


@dataclass(frozen=True)
class ChangedFile:
    path: str
    was: str | None  # before a rename
    added: int
    removed: int
    is_binary: bool

    @property
    def line(self) -> str:
        counts = "binary, or over 1 MB" if self.is_binary else f"+{self.added} -{self.removed}"
        return f"{self.path} ({counts}{f', was {self.was}' if self.was else ''})"


async def changed_files(git: Git, base: str, head: str) -> list[ChangedFile]:
    fields = iter((await git.raw(*_DIFF, "--numstat", "-z", base, head)).decode(errors="replace").split("\0")[:-1])
    files = []
    for field in fields:
        added, removed, path = field.split("\t", 2)
        was, path = (None, path) if path else (next(fields), next(fields))
        is_binary = added == "-"
        files.append(ChangedFile(path, was, *((0, 0) if is_binary else (int(added), int(removed))), is_binary))
    return files


async def patches(git: Git, base: str, head: str, files: Sequence[ChangedFile]) -> dict[str, list[str]]:
    """By path, the lines after the file's names."""
    if not files:
        return {}
    names = [name for file in files for name in (file.path, file.was) if name]
    found = {}
    for file in await file_diffs(git, _DIFF, base, head, "--", *names):
        lines = found[os.fsencode(file.path).decode(errors="replace")] = list[str]()
        if file.text is None:
            lines.append(f"{LEFT_OUT} Give its path as `query`, or read blob {file.blobs[1][:12]} with git.")
        for patch in f"\n{(file.text or b'').decode(errors='replace')}".split(diff_parser.FILE)[1:]:
            header, mark, hunks = patch.partition(diff_parser.HUNK)
            lines += [line for line in header.split("\n")[1:] if line.startswith(_MODES)]
            lines += (mark + hunks).strip("\n").split("\n")
    return found


def numbered(patch: Sequence[str], *, with_old: bool) -> Iterator[str]:
    """A model that counts lines from a hunk's header miscounts, and its comment lands on the wrong one."""
    for line in diff_parser.numbered(patch):
        if line.kind == "removed":
            yield f"{line.old if with_old else ''} {line.text}"
        else:
            yield line.text if line.new is None else f"{line.new} {line.text}"


def stretches(patch: Sequence[str], *, old: bool) -> list[tuple[int, int]]:
    sides = (hunk.old if old else hunk.new for hunk in map(diff_parser.Hunk.at, patch) if hunk)
    return [(side[0], side[-1]) for side in sides if side]


def edits(patch: Sequence[str]) -> list[str]:
    """What a patch does, which a rebase leaves as it was."""
    return [line for line in patch if not line.startswith(("@@ ", " "))]
