from functools import partial

from worker.files import FileRefused
from worker.tools.base import Tool, ToolContext
from worker.tools.files.read_file import page_of
from worker.tools.files.writing import change_file
from worker.tools.outcome import Outcome
from worker.workspace.text_file import TextFile, readable

_TELLING_CHARS = 200


class WriteFile(Tool):
    """Create or replace a file, and its folders."""

    name = "write_file"
    path: str
    content: str

    async def run(self, context: ToolContext) -> Outcome:
        notes = await change_file(context, self.path, partial(self._over, room=context.room), if_missing=self.content)
        return Outcome(f"Wrote {self.path}. {notes}".strip())

    def _over(self, old: TextFile, room: int) -> TextFile:
        new = old.rewritten(self.content)
        page, rest = page_of(old, 1, room)
        kept = readable(new.text)
        has_rest = any(part.strip() in kept for part in (rest[:_TELLING_CHARS], rest[-_TELLING_CHARS:]))
        if page[-_TELLING_CHARS:].strip() in kept and not has_rest:
            raise FileRefused("It would lose all that follows read_file's first page. Use edit_file, or the shell.")
        return new
