import asyncio

from rules.scope import Scope
from worker import files
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.workspace import patches


class ApplyPatch(Tool):
    """Apply a patch file, such as a sub-agent's."""

    name = "apply_patch"
    needs = Scope.CHANGE
    path: str

    async def run(self, context: ToolContext) -> Outcome:
        context.require_writable()
        await context.environment.close()  # git must not follow a link that a running command swaps in
        limit = context.environment.workspace.max_patch_bytes
        patch = await asyncio.to_thread(files.read, *context.locate(self.path), limit=limit)
        notes = await patches.apply(context.environment.workspace, patch)
        return Outcome(f"Applied {self.path}. {notes}".strip())
