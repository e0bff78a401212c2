"""Offered when the `media` extra is installed, and shown once the slides skill has been used.

It runs on the host, so the sandbox needs nothing.
"""

import asyncio
from functools import cache
from importlib.util import find_spec

from pydantic import Field

from adapters.text import counted
from tickets.db.ledger import Refusal
from worker import files
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome

_ACCENT = "2563EB"


@cache
def has_media_extra() -> bool:
    return find_spec("pptx") is not None


class MakeDeck(Tool):
    """Turn the file `outline` into a .pptx. The slides skill has its format."""

    name = "make_deck"
    outline: str
    path: str
    accent: str = Field(_ACCENT, pattern=r"^#?[0-9A-Fa-f]{6}$")

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return has_media_extra()

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        """Only the slides skill tells an outline's format, and using it leaves its files behind."""
        skills = context.deps.config.skills
        is_ours = skills.builtin and not skills.folders and "slides" not in skills.disabled
        return not is_ours or (context.environment.workspace.scratch / "skills" / "slides").exists()

    async def run(self, context: ToolContext) -> Outcome:
        if not self.path.lower().endswith(".pptx"):
            raise Refusal("`path` must end in .pptx.")
        return Outcome(await asyncio.to_thread(self._make, context))

    def _make(self, context: ToolContext) -> str:
        from worker.slides import build, outline

        target = context.locate(self.path, to_write=True)
        slides = outline.parse(files.read(*context.locate(self.outline)))
        deck = build.build(slides, self.accent.removeprefix("#"), lambda path: files.read(*context.locate(path)))
        if len(deck) > files.MAX_FILE_BYTES:
            raise Refusal(f"The deck would be larger than {files.MAX_FILE_BYTES:,} bytes. Use fewer pictures.")
        files.write(*target, deck)
        return f"Wrote {self.path}: {counted(len(slides), 'slide')}, {len(deck):,} bytes."
