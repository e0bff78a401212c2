import asyncio

from pydantic import PositiveInt

from worker import files
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.workspace.text_file import TextFile, readable, text_of

_FOOTER_BYTES = 100


class ReadFile(Tool):
    """Read a text file."""

    name = "read_file"
    path: str
    start_line: PositiveInt = 1

    async def run(self, context: ToolContext) -> Outcome:
        content = await asyncio.to_thread(files.read, *context.locate(self.path))
        file = text_of(content, self.path)
        page, rest = page_of(file, self.start_line, context.room)
        total = len(file.lines) - (not file.lines[-1])
        if not rest:
            return Outcome(page or f"[nothing to show: the file has {total} lines]")
        page += "" if page.endswith(("\n", "\r")) else "[line cut]\n"
        following = self.start_line + len(TextFile(b"", page).ends)
        return Outcome(f"{page}[the file has {total} lines; go on with start_line={following}]")


def page_of(file: TextFile, start_line: int, room: int) -> tuple[str, str]:
    """The lines from there on that fit, or the start of a line that does not, and the rest."""
    skipped = sum(map(len, (*file.lines[: start_line - 1], *file.ends[: start_line - 1])))
    text, room = readable(file.text[skipped:]), room - _FOOTER_BYTES
    page = text[:room].encode()[:room].decode(errors="ignore")
    if page != text and file.ends:
        page = page[: page.rfind(file.ends[0][-1]) + 1] or page
    return page, text[len(page) :]
