import asyncio

from rules.scope import Scope
from worker import files
from worker.tools.base import Context, Outcome, Tool


class WriteFile(Tool):
    """Create or replace a file in the checkout, with any folders that it needs."""

    name = "write_file"
    needs = Scope.CHANGE
    path: str
    content: str

    async def run(self, context: Context) -> Outcome:
        context.require_writable()
        await asyncio.to_thread(files.write, context.bench.workspace.files, self.path, self.content.encode())
        return Outcome(f"Wrote {self.path}.")
