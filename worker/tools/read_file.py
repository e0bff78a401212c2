import asyncio

from pydantic import PositiveInt

from worker import files
from worker.outcome import Outcome
from worker.tools.base import Context, Tool

_FOOTER_BYTES = 100


class ReadFile(Tool):
    """Read a text file."""

    name = "read_file"
    path: str
    start_line: PositiveInt = 1

    async def run(self, context: Context) -> Outcome:
        content = await asyncio.to_thread(files.read, *context.locate(self.path))
        if b"\0" in content:
            raise files.FileRefused(f"{self.path} is binary ({len(content):,} bytes).")
        lines = content.splitlines(keepends=True)
        rest, room = b"".join(lines[self.start_line - 1 :]), context.room - _FOOTER_BYTES
        if len(rest) <= room:
            return Outcome(rest.decode(errors="replace") or f"[nothing to show: the file has {len(lines)} lines]")
        page = (rest[: rest.rfind(b"\n", 0, room) + 1] or rest[:room] + b"[line cut]\n").decode(errors="replace")
        following = self.start_line + page.count("\n")
        return Outcome(f"{page}[the file has {len(lines)} lines; go on with start_line={following}]")
