"""What the tools that write text have in common."""

import asyncio
from collections.abc import Callable

from worker import files
from worker.files import FileMissing, FileRefused
from worker.tools.base import ToolContext
from worker.workspace.corruption import copied_mark
from worker.workspace.text_file import TextFile, text_of

_ON_PURPOSE = "If you do mean that text, write it in the shell."
_UNCHANGED = "That changed nothing. A file keeps its line ends and its encoding here; convert it in the shell."


async def change_file(
    context: ToolContext, name: str, change: Callable[[TextFile], TextFile], *, if_missing: str | None = None
) -> str:
    """Returns what the model must know besides that it worked."""
    workspace = context.environment.workspace
    root, path = context.locate(name, to_write=True)
    is_in_checkout = root == workspace.files

    def write() -> bool:
        try:
            old = text_of(files.read(root, path), name)
        except FileMissing:
            if if_missing is None:
                raise
            old = None
        try:
            new = change(old) if old and (old.content or if_missing is None) else TextFile(b"", if_missing or "")
            # A note in $SCRATCH may well quote a masked line.
            if problem := copied_mark(old or TextFile(b"", ""), new, workspace.masks if is_in_checkout else None):
                raise FileRefused(f"{problem} {_ON_PURPOSE}")
        except FileRefused as error:
            raise FileRefused(f"{name} is not changed. {error}") from None
        files.write(root, path, new.content)
        return new != old

    notes = [] if await asyncio.to_thread(write) else [_UNCHANGED]
    if is_in_checkout:
        notes.append(await workspace.edits.new_files.note_written([files.real_path(root, path)]))
    return " ".join(filter(None, notes))
