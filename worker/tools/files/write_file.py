from functools import partial

from worker.files import FileRefused
from worker.tools.base import Tool, ToolContext
from worker.tools.files.paths import PATH_ALIASES
from worker.tools.files.writing import change_file
from worker.tools.outcome import Outcome
from worker.workspace.line_numbers import FOOTER_BYTES, last_that_fits
from worker.workspace.text_file import TextFile, readable

_TELLING_CHARS = 200


class WriteFile(Tool):
    """Write a whole file."""

    name = "write_file"
    aliases = "write create_file write_to_file"
    argument_aliases = (PATH_ALIASES, "content: contents file_text text")
    path: str
    content: str

    async def run(self, context: ToolContext) -> Outcome:
        notes = await change_file(context, self.path, partial(self._over, room=context.room), if_missing=self.content)
        return Outcome(f"Wrote {self.path}. {notes}".strip())

    def _over(self, old: TextFile, room: int) -> TextFile:
        new = old.rewritten(self.content)
        whole, kept = readable(old.flat), readable(new.flat)
        page = readable("\n".join(old.lines[: last_that_fits(old, 1, room)]))
        page = page.encode()[: room - FOOTER_BYTES - len("1\t")].decode(errors="ignore")  # of one long line
        rest = whole[len(page) :]
        has_rest = any(part.strip() in kept for part in (rest[:_TELLING_CHARS], rest[-_TELLING_CHARS:]))
        if page[-_TELLING_CHARS:].strip() in kept and not has_rest:
            raise FileRefused("It would lose all that follows read_file's first page. Use edit_file, or the shell.")
        return new
