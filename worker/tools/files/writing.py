"""What the tools that write text have in common."""

import asyncio
from collections.abc import Callable

from worker import files
from worker.files import FileMissing, FileRefused
from worker.tools.base import ToolContext
from worker.tools.files.paths import missing
from worker.workspace.corruption import copied_mark
from worker.workspace.line_numbers import copied_number
from worker.workspace.text_file import TextFile, text_of

EMPTY = TextFile(b"", "")
_ON_PURPOSE = "If you do mean that text, write it in the shell."
_UNCHANGED = "That changed nothing. A file keeps its line ends and its encoding here; convert it in the shell."


async def change_file(
    context: ToolContext, name: str, change: Callable[[TextFile], TextFile], *, if_missing: str | None = None
) -> str:
    """Returns what the model must know besides that it worked."""
    root, path = context.locate(name, to_write=True)

    def write() -> bool:
        try:
            old = text_of(files.read(root, path), name)
        except FileMissing:
            if if_missing is None:
                raise
            old = None
        try:
            new = change(old) if old and (old.content or if_missing is None) else TextFile(b"", if_missing or "")
            require_sound(context, name, old or EMPTY, new)
        except FileRefused as error:
            raise FileRefused(f"{name} is not changed. {error}") from None
        files.write(root, path, new.content)
        return new != old

    try:
        notes = [] if await asyncio.to_thread(write) else [_UNCHANGED]
    except FileMissing as error:
        raise await missing(error, name, context) from None
    return " ".join(filter(None, [*notes, await note_written(context, [name])]))


def require_sound(context: ToolContext, name: str, old: TextFile, new: TextFile) -> None:
    """Refuses text that comes from how a tool showed a file, and not from the file."""
    workspace = context.environment.workspace
    # A note in $SCRATCH may well quote a masked line.
    masks = workspace.masks if context.locate(name)[0] == workspace.files else None
    if problem := copied_mark(old, new, masks) or copied_number(old, new, name):
        raise FileRefused(f"{problem} {_ON_PURPOSE}")


async def note_written(context: ToolContext, names: list[str]) -> str:
    """Returns what the model must know about those that the change would leave out."""
    workspace = context.environment.workspace
    paths = [files.real_path(root, path) for root, path in map(context.locate, names) if root == workspace.files]
    return await workspace.edits.new_files.note_written(paths)
