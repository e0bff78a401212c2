import asyncio

from pydantic import PositiveInt

from worker import files
from worker.tools.base import Context, Outcome, Tool

_PAGE_CHARS = 40_000


class ReadFile(Tool):
    """Read a text file in the checkout. A long one comes a page at a time."""

    name = "read_file"
    path: str
    start_line: PositiveInt = 1

    async def run(self, context: Context) -> Outcome:
        content = await asyncio.to_thread(files.read, context.bench.workspace.files, self.path)
        if b"\0" in content:
            raise files.FileRefused(f"{self.path} is binary ({len(content):,} bytes).")
        lines = content.splitlines(keepends=True)
        rest = b"".join(lines[self.start_line - 1 :]).decode(errors="replace")
        if len(rest) <= _PAGE_CHARS:
            return Outcome(rest or f"[nothing to show: the file has {len(lines)} lines]")
        page = rest[: rest.rfind("\n", 0, _PAGE_CHARS) + 1] or rest[:_PAGE_CHARS] + "[… line cut]\n"
        following = self.start_line + page.count("\n")
        return Outcome(f"{page}[the file has {len(lines)} lines; go on with start_line={following}]")
