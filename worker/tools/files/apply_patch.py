import asyncio

from rules.scope import Scope
from worker import files
from worker.tools.base import Context, Tool
from worker.tools.outcome import Outcome
from worker.workspace import patches


class ApplyPatch(Tool):
    """Apply a patch file, such as a sub-agent's."""

    name = "apply_patch"
    needs = Scope.CHANGE
    path: str

    async def run(self, context: Context) -> Outcome:
        context.require_writable()
        await context.bench.close()  # git must not follow a link that a running command swaps in
        limit = context.bench.workspace.max_patch_bytes
        patch = await asyncio.to_thread(files.read, *context.locate(self.path), limit=limit)
        notes = await patches.apply(context.bench.workspace, patch)
        return Outcome(f"Applied {self.path}. {notes}".strip())
