"""A folder gives its entries, and a missing file the paths that are most like it."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

from pydantic import NonNegativeInt

from adapters import images
from adapters.text import counted, printable
from tickets.db.ledger import Refusal
from worker import files
from worker.files import FileMissing, IsFolder
from worker.tools.base import UNLISTED, Tool, ToolContext
from worker.tools.files.paths import PATH_ALIASES, missing
from worker.tools.outcome import Outcome
from worker.workspace import line_numbers
from worker.workspace.text_file import text_of

MAX_ENTRIES = 500
"""Tools: the entries that reading a folder gives."""
_SIGNATURE_BYTES = 16


class ReadFile(Tool):
    """Read lines, an image or a folder."""

    name = "read_file"
    aliases = "read view view_file view_image open_file cat ls list list_dir list_directory list_files"
    argument_aliases = (
        PATH_ALIASES + " dir_path directory target_directory",
        "start_line: offset start from_line line_start",
        "end_line: end to_line line_end",
        "limit: max_lines num_lines",
    )
    path: str
    start_line: int = 0  # below 0, either counts from the end
    end_line: int = 0
    limit: Annotated[NonNegativeInt, UNLISTED] = 0

    async def run(self, context: ToolContext) -> Outcome:
        root, path = context.locate(self.path)
        try:
            return await asyncio.to_thread(self._read, root, path, context)
        except FileMissing as error:
            raise await missing(error, self.path, context) from None
        except images.ImageRefused as refusal:
            raise Refusal(f"{refusal}.") from None

    def _read(self, root: Path, path: str, context: ToolContext) -> Outcome:
        try:
            start = files.start_of(root, path, _SIGNATURE_BYTES)
        except IsFolder:
            return Outcome(self._listing(files.entries(root, path)))
        # A Git LFS pointer has an image's name, and its text says what it is.
        if images.is_image(path, start) and not start.startswith(b"version https"):
            return self._picture(files.read(root, path, limit=images.MAX_IMAGE_BYTES))
        file = text_of(files.read(root, path), self.path)
        first, last = self._range(file.length)
        return Outcome(line_numbers.page(file, first, last, context.room, context.environment.workspace.masks))

    def _picture(self, content: bytes) -> Outcome:
        rows = (max(self.start_line, 1), max(self.end_line, 0) or sys.maxsize)
        image = images.prepare(self.path, content, rows)
        part = f"Rows {rows[0]:,} to {min(rows[1], image.full_height):,} of " if image.full_height else ""
        shown = f"{part}{image.name} {'are' if part else 'is'} shown at {image.width} by {image.height} pixels."
        return Outcome(f"{shown} {images.how_to_enlarge(image)}".strip(), images=(image,))

    def _listing(self, names: list[str]) -> str:
        first, last = self._range(len(names))
        last = min(last, first + MAX_ENTRIES - 1)
        more = f"\n[{len(names) - last:,} more; go on with start_line={last + 1}]" if last < len(names) else ""
        return printable("\n".join(names[first - 1 : last])) + more or f"[the folder has {counted(len(names), 'name')}]"

    def _range(self, length: int) -> tuple[int, int]:
        first = max(self.start_line if self.start_line >= 0 else length + self.start_line + 1, 1)
        if 0 < self.end_line < first:
            raise Refusal(f"end_line ({self.end_line}) is before start_line ({first}).")
        last = self.end_line if self.end_line > 0 else length + self.end_line + 1 if self.end_line else sys.maxsize
        return first, max(first, min(last, first + self.limit - 1 if self.limit else last))
