"""Applying a patch to a checkout, with the same care for its files as the other tools take."""

import asyncio
import os
from contextlib import suppress

from adapters.git import GitError
from worker import files
from worker.files import FileRefused
from worker.workspace.checkout import Workspace
from worker.workspace.corruption import corruption_of
from worker.workspace.text_file import TextFile

_APPLY = ("apply", "--whitespace=nowarn")


async def apply(workspace: Workspace, patch: bytes, *, recount: bool = False) -> str:
    """All or nothing. Returns what the model must know besides. No sandbox may be open.

    `recount` is for a patch that a model wrote out, since models miscount a hunk's lines.
    Git itself refuses a path that leaves the checkout, passes through a link, or enters .git.
    """
    git, root, command = workspace.git, workspace.files, (*_APPLY, *["--recount"] * recount)
    counts = (await git.raw(*command, "--numstat", "-z", "-", stdin=patch)).split(b"\0")
    paths = [os.fsdecode(line.split(b"\t", 2)[-1]) for line in counts if line]
    before = await asyncio.to_thread(_contents, workspace, paths)
    # A model writes its patch with LF, whatever the file has.
    with_crlf = [path for path, content in before.items() if b"\r\n" in content] if b"\r\n" not in patch else []
    try:
        await git(*command, "-", stdin=patch)
    except GitError:
        if not with_crlf:
            raise
        await git(*command, "--ignore-whitespace", "-", stdin=patch)
    after = await asyncio.to_thread(_contents, workspace, paths)
    for path in after.keys() & with_crlf:
        if (old := TextFile.of(before[path])) and (new := TextFile.of(after[path])):
            after[path] = old.with_lines(new.lines, old.lines).content
            files.write(root, path, after[path])
    for path, content in after.items():
        if problem := await asyncio.to_thread(corruption_of, before.get(path, b""), content, workspace.masks):
            await git(*command, "--reverse", "--ignore-whitespace", "-", stdin=patch)
            for each, original in before.items():
                files.write(root, each, original)
            raise FileRefused(
                f"Not applied, because of {path}. {problem} If you do mean that, use `git apply` in the shell."
            )
    return await workspace.edits.new_files.note_written([path for path in paths if os.path.lexists(root / path)])


def _contents(workspace: Workspace, paths: list[str]) -> dict[str, bytes]:
    found = {}
    for path in paths:
        with suppress(FileRefused):
            if files.real_path(workspace.files, path) == path:
                found[path] = files.read(workspace.files, path)
    return found
