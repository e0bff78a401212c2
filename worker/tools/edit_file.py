import asyncio

from pydantic import Field

from worker import files
from worker.outcome import Outcome
from worker.tools.base import Context, Tool


class EditFile(Tool):
    """Replace the only `old` in a file with `new`."""

    name = "edit_file"
    path: str
    old: str = Field(min_length=1)
    new: str

    async def run(self, context: Context) -> Outcome:
        root, path = context.locate(self.path, to_write=True)
        # Bytes, so that a BOM or a stray Latin-1 character elsewhere in the file survives.
        content = await asyncio.to_thread(files.read, root, path)
        old, new = self.old.encode(), self.new.encode()
        if b"\r\n" in content and content.count(b"\n") == content.count(b"\r\n"):
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        if (places := content.count(old)) != 1:
            advice = "Include more of the lines around it." if places else "Read the file again and copy it exactly."
            raise files.FileRefused(f"`old` stands in {places} places in {self.path}. {advice}")
        await asyncio.to_thread(files.write, root, path, content.replace(old, new))
        return Outcome(f"Edited {self.path}.")
