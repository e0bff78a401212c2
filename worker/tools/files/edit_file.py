from pydantic import Field

from worker.tools.base import Tool, ToolContext
from worker.tools.files.writing import change_file
from worker.tools.outcome import Outcome


class EditFile(Tool):
    """Replace the only `old` in a file with `new`."""

    name = "edit_file"
    path: str
    old: str = Field(min_length=1)
    new: str

    async def run(self, context: ToolContext) -> Outcome:
        notes = await change_file(context, self.path, lambda file: file.edited(self.old, self.new))
        return Outcome(f"Edited {self.path}. {notes}".strip())
