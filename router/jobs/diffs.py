"""The diff that approvers read."""

from collections.abc import Collection
from dataclasses import dataclass

from adapters.git import Git
from adapters.text import one_line, printable
from router.git.diffs import LEFT_OUT, MAX_BYTES, FileDiff, file_diffs
from router.messages.posts import MAX_DIFF_CHARS

_MAX_COMPARED_BYTES = 5_000_000
"""Changes: a file that gets a diff. Git takes a larger one for binary, and so never loads it."""
COMPARE = (
    *("-c", f"core.bigFileThreshold={_MAX_COMPARED_BYTES}"),
    *("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"),
)
_MAX_REVEALED, _MAX_LISTED, _MAX_NAMED = 50, 1_000, 10  # files


@dataclass(frozen=True)
class Diff:
    stat: str
    text: str
    left_out: int  # files
    left_out_names: tuple[str, ...]  # of the first few


async def diff_of(git: Git, parent: str, commit: str) -> Diff:
    files = await file_diffs(git, (*COMPARE, "-M"), parent, commit)
    binary = [file for file in files if b"\nBinary files " in (file.text or b"")]
    sizes = await git.blob_sizes({blob for file in binary for blob in file.blobs})
    huge = {file.path for file in binary if any(sizes.get(blob, 0) > _MAX_COMPARED_BYTES for blob in file.blobs)}
    shown = [file for file in files if file.text and file.path not in huge]
    missing = [file for file in files if not file.text or file.path in huge]
    size = sum(len(file.text or b"") for file in shown)
    if size > MAX_DIFF_CHARS:  # a post has only its start, which one long file must not fill
        shown.sort(key=lambda file: file.rank)
    # One NUL makes git call a script binary, so such a file is shown after all if it is, or was, text.
    candidates = [file for file in binary if file.path not in huge][:_MAX_REVEALED]
    if scripts := [file.path for file in candidates if await _is_text(git, file, sizes)]:
        shown += await file_diffs(git, (*COMPARE, "--text"), parent, commit, "--", *scripts, room=MAX_BYTES - size)
    text = _decoded(b"".join(file.text or b"" for file in shown).replace(b"\0", rb"\x00"))
    listing = "--summary" if len(files) <= _MAX_LISTED else f"--stat-count={_MAX_LISTED}"
    stat = await git.raw(*COMPARE, "-M", "--stat=100", listing, parent, commit)
    missing.sort(key=lambda file: file.rank)
    names = tuple(one_line(printable(file.path), 200) for file in missing[:_MAX_NAMED])
    gaps = "".join(f"diff --git a/{name} b/{name}\n{LEFT_OUT}\n" for name in names)
    return Diff(_decoded(stat), f"{gaps}{text}".rstrip("\n"), len(missing), names)


def _decoded(output: bytes) -> str:
    return output.decode(errors="replace").rstrip("\n")


async def _is_text(git: Git, file: FileDiff, present: Collection[str]) -> bool:
    for blob in (each for each in file.blobs if each in present):
        start = (await git.raw("cat-file", "blob", blob))[:8_000].decode(errors="replace")
        if sum(each.isspace() or (each.isprintable() and each != "\ufffd") for each in start) > len(start) * 0.8:
            return True
    return False
