import asyncio

from pydantic import Field

from rules.scope import Scope
from worker import files
from worker.tools.base import Context, Outcome, Tool


class EditFile(Tool):
    """Replace the one place in a file where `old` stands with `new`."""

    name = "edit_file"
    needs = Scope.CHANGE
    path: str
    old: str = Field(min_length=1)
    new: str

    async def run(self, context: Context) -> Outcome:
        context.require_writable()
        root = context.bench.workspace.files
        # Bytes, so that a BOM or a stray Latin-1 character elsewhere in the file survives.
        content = await asyncio.to_thread(files.read, root, self.path)
        old, new = self.old.encode(), self.new.encode()
        if b"\r\n" in content and content.count(b"\n") == content.count(b"\r\n"):
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        if (places := content.count(old)) != 1:
            advice = "Include more of the lines around it." if places else "Read the file again and copy it exactly."
            raise files.FileRefused(f"`old` stands in {places} places in {self.path}. {advice}")
        await asyncio.to_thread(files.write, root, self.path, content.replace(old, new))
        return Outcome(f"Edited {self.path}.")
