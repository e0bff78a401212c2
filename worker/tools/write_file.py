import asyncio

from worker import files
from worker.outcome import Outcome
from worker.tools.base import Context, Tool


class WriteFile(Tool):
    """Create or replace a file, and make its folders."""

    name = "write_file"
    path: str
    content: str

    async def run(self, context: Context) -> Outcome:
        await asyncio.to_thread(files.write, *context.locate(self.path, to_write=True), self.content.encode())
        return Outcome(f"Wrote {self.path}.")
