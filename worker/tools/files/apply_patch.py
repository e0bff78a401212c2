"""Shown once a sub-agent has left a patch. `patch` takes the text of a unified diff, or of a patch in Codex's format.

Either every file is changed, or none.
"""

import asyncio

from adapters.text import decoded, first_few
from rules.scope import Scope
from tickets.db.ledger import Refusal
from worker import files
from worker.files import FileMissing, FileRefused
from worker.tools.base import Tool, ToolContext
from worker.tools.files.draft import Draft
from worker.tools.files.paths import PATH_ALIASES, missing
from worker.tools.files.writing import note_written
from worker.tools.outcome import Outcome
from worker.workspace import patch_text, patches
from worker.workspace.copies import RESULTS

_NAMED = 30


class ApplyPatch(Tool):
    """Apply a patch file, such as a sub-agent's, or the text of a `patch`."""

    name = "apply_patch"
    aliases = "patch"
    argument_aliases = (PATH_ALIASES, "patch: input patch_text diff content")
    needs = Scope.CHANGE
    path: str = ""
    patch: str = ""

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        return context.environment.writable and (context.environment.workspace.scratch / RESULTS).exists()

    async def run(self, context: ToolContext) -> Outcome:
        if bool(self.path) == bool(self.patch):
            raise Refusal("Give either the `path` of a patch file, or the text of a `patch`.")
        workspace = context.environment.workspace
        if self.path:
            context.require_writable()
            patch = await asyncio.to_thread(files.read, *context.locate(self.path), limit=workspace.max_patch_bytes)
            if patch.startswith(b"*** Begin Patch"):
                return await _apply_text(decoded(patch), context)
        elif patch_text.is_for_git(self.patch):
            context.require_writable()
            patch = self.patch.removesuffix("\n").encode() + b"\n"
        else:
            return await _apply_text(self.patch, context)
        patch_text.require_context(patch)
        await context.environment.close()  # git must not follow a link that a running command swaps in
        notes = await patches.apply(workspace, patch, recount=not self.path)
        return Outcome(f"Applied {self.path or 'the patch'}. {notes}".strip())


async def _apply_text(text: str, context: ToolContext) -> Outcome:
    draft = Draft(context)
    for patch in await asyncio.to_thread(patch_text.parse, text):
        name = patch.source or patch.target or ""
        try:
            await asyncio.to_thread(draft.add, patch)
        except FileMissing as error:
            raise FileRefused(f"No file is changed. {await missing(error, name, context)}") from None
        except FileRefused as error:
            raise FileRefused(f"No file is changed, because of {name}. {error}") from None
    await asyncio.to_thread(draft.write)
    notes = await note_written(context, [each.name for each in draft.changes.values() if each.after is not None])
    return Outcome(f"Applied the patch: {first_few(draft.done, _NAMED)}. {notes}".strip())
